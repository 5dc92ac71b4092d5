// What the HTTP API returns. Every surface renders these same snapshots.
import type { Level } from './config.ts';
import type { Permit } from './events.ts';
import type { Role } from './people.ts';
import type { Approval, Reason, Run, Spend, Status, Trigger } from './run.ts';
import { approversNeeded, type Halt } from './state.ts';
import { count, short } from './text.ts';
import type { ReviewView } from './trust-views.ts';

export interface RunView {
  id: string;
  service: string;
  sha: string;
  status: Status;
  reason: string;
  title: string;
  trigger: Trigger;
  by?: string;
  startedAt: string;
  endedAt?: string;
  supersededBy?: string;
  merge?: string;
}

export interface StoryLine {
  seq: number;
  at: string;
  phase: 'start' | 'plan' | 'gate' | 'act' | 'observe' | 'reflect' | 'decide' | 'person' | 'end';
  /** The agent's word, as against a fact that the supervisor recorded. */
  claim: boolean;
  tone: 'plain' | 'good' | 'bad' | 'waiting';
  text: string;
  details?: string[];
  /** On the line that starts an action: its id, and the gate's ruling, unless it is the supervisor's own. */
  action?: { id: string; title: string; permit?: Permit };
  /** On a question: the rules that asked. */
  rules?: string[];
}

export interface RunStory extends RunView {
  spent: Spend;
  story: StoryLine[];
}

export interface ApprovalView {
  id: string;
  run: string;
  service: string;
  sha: string;
  title: string;
  actions: string[];
  reasons: Reason[];
  evidence: Approval['evidence'];
  approversNeeded: number;
  approvedBy: string[];
  expiresAt: string;
}

export interface EnvironmentView {
  name: string;
  production: boolean;
  url?: string;
  /** As last seen. */
  live: string | null;
  state: 'verified' | 'unverified' | 'drifted' | 'empty' | 'unknown';
  /** Where `belay rollback` would go. */
  rollbackTarget: string | null;
  /** The open run that is at work here, or waits to be, and its step. */
  incoming?: { run: string; sha: string; step: string; isWaiting: boolean };
}

export type HaltView = Omit<Halt, 'stopped'>;
export const haltView = ({ scope, by, reason, at }: Halt): HaltView => ({ scope, by, reason, at });

export interface ServiceView {
  service: string;
  level: Level;
  environments: EnvironmentView[];
  hold: { sha: string; reason: string } | null;
  halt: HaltView | null;
  /** The open runs, or else the last one. */
  runs: RunView[];
  problem?: string;
  /** Shared findings that bear on it. */
  findings: { about: string; scope: string; evidence: string; run: string; strength: number }[];
}

export interface PlanView {
  service: string;
  sha: string;
  level: Level;
  change: string;
  steps: {
    title: string;
    answer: 'acts' | 'screened' | 'asks' | 'covered' | 'escalates' | 'denied' | 'waits';
    reasons: Reason[];
  }[];
  problems: string[];
}

export const runPath = (id: string): string => `/runs/${encodeURIComponent(id)}`;

export const UNRECORDED_HALT =
  'The ledger cannot be written, so this halt holds only until Belay stops. Free some disk space.';

export interface ResumeReport {
  runs: string[];
  stillHalted: string[];
  /** Halts of single services, which may be someone else's. */
  alsoLifted: { service: string; reason: string }[];
}

export const liftedToo = ({ alsoLifted }: ResumeReport): string[] =>
  alsoLifted.map(({ service, reason }) => `${service} may run again too. It was ${reason}.`);

export interface HaltReport {
  /** From the request until every local process was seen to be gone. */
  stoppedInMs: number;
  /** False if the ledger could not be written. The halt then holds only until Belay stops. */
  recorded: boolean;
  runs: string[];
}

export type Audit = { ok: boolean; entries: number; hash: string; problem?: string };

export interface ChainView {
  entries: number;
  hash: string;
  isChecking: boolean;
  /** The last check since Belay started. */
  last?: Audit & { at: string };
}

export type AuditEntry = { seq: number; at: string; run: string | null; type: string; body: string; hash: string };

export interface AuditPage {
  entries: (AuditEntry & { says: string })[];
  /** What to pass as `before` to go on. A page may be empty and still have one. */
  next: number | null;
}

export const MOST_EXPORTED = 100_000;

export interface DeliveryFigures {
  deployments: number;
  failed: number;
  unrestored: number;
  perDay: number;
  /** The times are medians. Null is no data. */
  leadMs: number | null;
  failureRate: number | null;
  restoreMs: number | null;
}

export interface DeliveryView extends DeliveryFigures {
  from: number;
  /** The period was shortened, since it holds too many deployments. */
  isCut: boolean;
  days: { at: number; deployments: number; failed: number }[];
  services: (DeliveryFigures & { service: string })[];
  teams: ReviewView['teams'];
}

/** What every page shows. */
export interface Summary {
  person: { name: string; roles: readonly Role[] };
  approvals: number;
  decisions: number;
  halts: HaltView[];
  problems: string[];
}

/** The ledger has reached `seq`, and these runs have changed on the way. */
export type News = { seq: number; runs: string[] | 'any' };
/** News comes at least this often, so silence means a lost connection. */
export const HEARTBEAT_MS = 5000;

export const iso = (at: number): string => new Date(at).toISOString();

export function runView(run: Run): RunView {
  const { id, service, sha, title, trigger, by, ended, closing } = run;
  return {
    id,
    service,
    sha,
    ...statusOf(run),
    title,
    trigger,
    by,
    startedAt: iso(run.admittedAt),
    endedAt: ended && iso(ended.at),
    supersededBy: closing?.supersededBy,
    merge: run.merge,
  };
}

function statusOf({ ended, closing, waiting, actions }: Run): { status: Status; reason: string } {
  if (ended) return { status: ended.status, reason: ended.reason };
  if (closing) return { status: 'running', reason: `ending: ${closing.reason}` };
  if (waiting) return { status: waiting.for === 'approval' ? 'waiting' : 'queued', reason: waiting.why };
  return actions.length === 0
    ? { status: 'queued', reason: 'not started yet' }
    : { status: 'running', reason: 'under way' };
}

export function approvalView(run: Run, { id, covers, reasons, evidence, by, expiresAt }: Approval): ApprovalView {
  const { service, sha, title } = run;
  const actions = covers.map((cover) => cover.title);
  return {
    id,
    run: run.id,
    service,
    sha,
    title,
    actions,
    reasons,
    evidence,
    approversNeeded: approversNeeded({ reasons }),
    approvedBy: by,
    expiresAt: iso(expiresAt),
  };
}

/** What to tell the person who has just answered. */
export function answered(
  { service, sha, actions, approvedBy, approversNeeded }: ApprovalView,
  approved: boolean,
): string {
  const lacking = approved ? approversNeeded - approvedBy.length : 0;
  return `${approved ? 'Approved' : 'Rejected'} for ${service} ${short(sha)}: ${actions.join(', ')}.${lacking > 0 ? ` It needs ${count(lacking, 'more approver')}.` : ''}`;
}

export type TokenView = { id: string; person: string; createdAt: string };
export type Diagnosis = { what: string; ok: boolean; says: string };

export function toneOf(status: Status): StoryLine['tone'] {
  if (status === 'released' || status === 'completed') return 'good';
  if (status === 'waiting') return 'waiting';
  return ['queued', 'running', 'superseded', 'observed'].includes(status) ? 'plain' : 'bad';
}
