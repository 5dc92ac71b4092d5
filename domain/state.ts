// What the ledger's events add up to.

import type { Board } from './board.ts';
import type { Fleet, Merge, SharedFinding } from './fleet.ts';
import type { Action } from './protocol.ts';
import type { Approval, Run, Spend, Status } from './run.ts';
import type { Attention, Review, Standing, Vigil } from './standing.ts';

export interface ServiceState {
  /** Open runs, oldest first. */
  open: string[];
  /** The one run that may change environments now. */
  active?: string;
  lastActive?: string;
  latest?: string;
  /** When each run was admitted whose change no later release has covered, oldest first. */
  unreleased?: number[];
  day: { date: string; spent: Spend };
  /** The branch as this service came to it: what was merged up to `head` starts no release. */
  seen?: { source: string; head: string; first: string };
  hold?: { sha: string; reason: string };
}

export interface Tally {
  runs: number;
  failures: number;
  /** The different ways in which it failed. */
  messages?: string[];
}

/** Each test that failed at all on one version, or was tried there as a control. */
export type TestTally = Record<string, Tally>;

export interface VerifiedVersion {
  sha: string;
  /** Absent if no report was read on this version. */
  tests?: TestTally;
  /** How many tests a whole run had. */
  ran?: number;
}

export interface EnvironmentState {
  /** Newest first. */
  verified: VerifiedVersion[];
  /** As last seen; null if nothing runs, absent if never seen. */
  running?: string | null;
  /** Deployed by Belay and neither verified nor restored. */
  unverified?: string;
  /** The commit whose scripts may be trusted to read the running version. */
  scriptsFrom?: string;
}

export type Scope = { all: true } | { service: string } | { run: string };

/** A halt of a service or of everything. A halted run keeps its own in its status. */
export interface Halt {
  scope: Scope;
  by: string;
  reason: string;
  at: number;
  stopped: string[];
}

export interface Notice {
  topic: 'merge' | 'break-glass' | 'approval' | 'ended' | 'drift' | 'halt' | 'evals' | 'trust' | 'drill' | 'review';
  /** A page must wake someone. */
  page: boolean;
  text: string;
  service?: string;
  run?: string;
  sha?: string;
  status?: Status;
  /** In a digest: what people are asked to mark. */
  decisions?: { run: string; text: string }[];
}

export interface Message extends Notice {
  id: string;
  at: number;
  sentTo: string[];
}

export interface Token {
  id: string;
  person: string;
  at: number;
}

export interface Documents {
  board: Board;
  fleet: Fleet;
  finding: SharedFinding;
  merge: Merge;
  /** By the hash of the secret. */
  token: Token;
  /** By follower: the last entry that it has dealt with. */
  cursor: { seq: number };
  run: Run;
  service: ServiceState;
  /** By source: the tip as last seen, for all its services. */
  branch: { head: string };
  environment: EnvironmentState;
  halt: Halt;
  message: Message;
  standing: Standing;
  review: Review;
  vigil: Vigil;
  attention: { answers: Attention[] };
}

export interface State {
  get<Kind extends keyof Documents>(kind: Kind, key: string): Documents[Kind] | undefined;
}

export const NO_SPEND: Spend = { actions: 0, time: 0, tokens: 0, usd: 0 };

export const serviceState = (state: State, service: string): ServiceState =>
  state.get('service', service) ?? { open: [], day: { date: '', spent: NO_SPEND } };

export const environmentKey = (service: string, environment: string): string => `${service}/${environment}`;

export const environmentState = (state: State, service: string, environment: string): EnvironmentState =>
  state.get('environment', environmentKey(service, environment)) ?? { verified: [] };

export const openRunsOf = (state: State, service: string): Run[] =>
  serviceState(state, service).open.flatMap((id) => state.get('run', id) ?? []);

export const childrenOf = (state: State, { id, service }: Run): Run[] =>
  openRunsOf(state, service).filter(({ parent }) => parent === id);

/** The run that it works for is ending, or has ended. */
export const isOrphan = (state: State, { parent }: Run): boolean =>
  parent !== undefined && (!state.get('run', parent) || !!state.get('run', parent)?.closing);

export const scopeKey = (scope: Scope): string =>
  'all' in scope ? 'all' : 'service' in scope ? `service ${scope.service}` : `run ${scope.run}`;

export const haltOver = (state: State, service: string): Halt | undefined =>
  state.get('halt', scopeKey({ all: true })) ?? state.get('halt', scopeKey({ service }));

/** Something other than Belay put this version there. */
export const hasDrifted = ({ verified, running, unverified }: EnvironmentState): boolean =>
  running !== undefined && verified.length > 0 && running !== verified[0]?.sha && running !== unverified;

export const dayOf = (at: number): string => new Date(at).toISOString().slice(0, 10);

export const spentToday = ({ day }: ServiceState, now: number): Spend =>
  day.date === dayOf(now) ? day.spent : NO_SPEND;

export const openApproval = (run: Pick<Run, 'approvals'>): Approval | undefined =>
  run.approvals.find(({ status }) => status === 'open');

export const actionKey = ({ name, input }: Action): string =>
  JSON.stringify([name, Object.entries(input).sort(([a], [b]) => (a < b ? -1 : 1))]);

export const approversNeeded = ({ reasons }: Pick<Approval, 'reasons'>): number =>
  Math.max(1, ...reasons.map(({ approvers }) => approvers ?? 1));
