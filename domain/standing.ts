// What an agent has earned, and how closely people are watching it.
import type { Level } from './config.ts';
import type { FinalStatus } from './run.ts';
import type { State } from './state.ts';

export type Rung = 1 | 2 | 3 | 4;
export const LEVEL_AT: Record<Rung, Level> = { 1: 'hitl', 2: 'on-rails', 3: 'on-rails', 4: 'afk' };

/** Drills run under this name, which no service can have. */
export const DRILLS = '(drills)';
/** Coding runs have this one, and with it a standing, a budget and halts of their own. */
export const CODING = '(coding)';
/** People may leave the brackets out. */
export const isCalled = (service: string, word: string): boolean => [word, `(${word})`].includes(service);
/** Coding runs change no environment, so they wait for no turn and take no release's place. */
export const takesTurns = (service: string): boolean => service !== CODING;
/** What a record is counted in. */
export const creditOf = (service: string): string => (service === CODING ? 'clean run' : 'clean release');
/** The rule under which a routine release is shown to a person. */
export const SPOT_CHECK = 'spot-check';

export type ShapePart = 'model' | 'target kind' | 'manifest format';

export interface Move {
  at: number;
  from: Rung;
  to: Rung;
  why: string;
}

export interface Standing {
  /** Clean releases of distinct commits in a row. */
  record: number;
  /** Of those, how many were made above hitl. */
  alone: number;
  /** Observed releases on which Belay and the team's pipeline agreed. */
  agreed: number;
  /** Why the record was last wiped, until a clean release follows. */
  setback?: string;
  evals?: { fingerprint: string; passed: number; failed: number; failures?: string[]; at: number };
  /** What the record was earned with. */
  shape: Partial<Record<ShapePart, string>>;
  probation?: { changed: ShapePart; served: number; wasAfk: boolean };
  /** As last announced. */
  rung: Rung;
  /** The rung it left for hitl with its record whole, as while the evals run again. */
  suspendedFrom?: Rung;
  /** Newest first. */
  moves: Move[];
}

/** How closely a person looked before answering. */
export interface Attention {
  team: string;
  opened: boolean;
  /** From first seeing the evidence to answering. */
  ms: number;
  isStamp: boolean;
}

/** What an agent did without a person, for one to agree with or not. */
export interface Decision {
  run: string;
  sha: string;
  title: string;
  status: FinalStatus;
  reason: string;
  at: number;
  isRoutine: boolean;
  /** At afk it is only reported, and nobody has to mark it. */
  isOwed: boolean;
  dispute?: { by: string; comment?: string };
}

export interface Review {
  service: string;
  /** Unmarked or disputed, oldest first. */
  decisions: Decision[];
  /** Decisions that were left out to keep the list short. */
  unlisted: number;
}

export interface Drill {
  run: string;
  at: number;
  ok: boolean;
  /** From the halt to the last process seen gone. */
  ms: number;
  problem?: string;
}

/** The whole installation's. */
export interface Vigil {
  /** Newest first. */
  drills: Drill[];
  /** Clean releases since a person was last asked anything, and when that was. */
  unasked: number;
  askedAt?: number;
  /** By cadence in milliseconds: when its digest last went out. */
  digests: Record<string, number>;
}

export const standingOf = (state: State, service: string): Standing =>
  state.get('standing', service) ?? { record: 0, alone: 0, agreed: 0, shape: {}, rung: 1, moves: [] };

export const reviewOf = (state: State, service: string): Review =>
  state.get('review', service) ?? { service, decisions: [], unlisted: 0 };

export const vigilOf = (state: State): Vigil => state.get('vigil', 'all') ?? { drills: [], unasked: 0, digests: {} };

/** The latest answers of everyone, newest first. They name teams and no people. */
export const answersOf = (state: State): Attention[] => state.get('attention', 'all')?.answers ?? [];
