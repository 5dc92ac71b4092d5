// What runs of different services share: places to work in, locks, findings, and the merge that started them.

import type { FinalStatus } from './run.ts';
import type { State, Tally } from './state.ts';

export interface Fleet {
  /** Runs that are acting, as against waiting. */
  working: string[];
  /** By lock, the run that holds it. */
  locks: Record<string, string>;
}

/** Something that the supervisor has itself established in a scope. An agent's claim is never one. */
export interface SharedFinding {
  about: 'down' | 'trouble' | 'flaky' | 'contested';
  scope: string;
  /** For a flake: the smoke command and the test. */
  subject?: string;
  evidence: string;
  run: string;
  service: string;
  tally?: Tally;
  /** For a coding task that failed its checks or met a conflict: the files concerned. */
  paths?: string[];
  /** As of `at`. Each time it is found again adds one. */
  strength: number;
  at: number;
}

/** The runs that one commit started in several services. */
export interface Merge {
  id: string;
  sha: string;
  runs: Record<string, FinalStatus | null>;
  /** By joint approval: who gave it, and until when. */
  approvals: Record<string, { by: string; expiresAt: number; stamped?: boolean }>;
}

export const fleetOf = (state: State): Fleet => state.get('fleet', 'all') ?? { working: [], locks: {} };

const HALF_LIFE_MS = { down: 60_000, trouble: 300_000, flaky: 3_600_000, contested: 3_600_000 };
/** Below this a finding is no longer believed. */
export const FAINT = 0.5;

type Topic = Pick<SharedFinding, 'about' | 'scope' | 'subject'>;

export const findingKey = ({ about, scope, subject = '' }: Topic): string => `${about} ${scope} ${subject}`;

export const strengthOf = ({ about, strength, at }: SharedFinding, now: number): number =>
  strength * 0.5 ** (Math.max(0, now - at) / HALF_LIFE_MS[about]);

export function findingOn(state: State, topic: Topic, now: number, least = FAINT): SharedFinding | undefined {
  const finding = state.get('finding', findingKey(topic));
  return finding && strengthOf(finding, now) >= least ? finding : undefined;
}
