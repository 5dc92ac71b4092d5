// Everything the ledger can record. A released format's events must stay readable for ever.
import type { BoardEvent } from './board.ts';
import type { Level } from './config.ts';
import type { SharedFinding } from './fleet.ts';
import type { Action, Claim } from './protocol.ts';
import type { Admission, ApprovalRequest, Closing, Cost, Effect, Finding, Outcome, Queue } from './run.ts';
import type { Attention, Drill, Move, ShapePart } from './standing.ts';
import type { Notice, Scope, TestTally } from './state.ts';

/** Why the gate let an action through. */
export interface Permit {
  level: Level;
  rules: string[];
  approval?: { id: string; by: string };
}

interface Attempt {
  id: string;
  step?: number;
  action: Action;
  title: string;
}

interface Answer {
  id: string;
  by: string;
  onlyFirst?: boolean;
  comment?: string;
  /** Given once for each time that a person answers, however many runs that settles. */
  attention?: Attention;
  stamped?: boolean;
}

/** What a run's end does to its service's record. */
export type Merit = 'credit' | 'agreed' | 'keep' | 'reset';

export type RunEvent = { run: string } & (
  | ({ type: 'run.admitted' } & Admission)
  | { type: 'run.resumed'; by?: string }
  | { type: 'run.queued'; for: Queue; why: string; action?: Action }
  | { type: 'run.charged'; cost: Cost }
  | { type: 'run.glass-broken'; by: string; reason: string }
  | ({ type: 'run.closing' } & Closing)
  | ({ type: 'run.ended'; record: Merit; review?: 'routine' | 'hard' } & Outcome)
  | { type: 'agent.claimed'; step: number; claims: Claim[] }
  | ({
      type: 'action.started';
      effect: Effect;
      permit?: Permit;
      locks?: string[];
      isIdle?: boolean;
      reserved?: Cost;
    } & Attempt)
  | ({ type: 'action.refused'; why: string } & Attempt)
  | { type: 'action.recovering'; id: string }
  | { type: 'action.noted'; id: string; note: string }
  | { type: 'action.finished'; id: string; finding: Finding }
  | ({ type: 'approval.requested' } & ApprovalRequest)
  | ({ type: 'approval.signed' } & Answer)
  | ({ type: 'approval.decided'; approved: boolean } & Answer)
  | { type: 'approval.lapsed'; id: string }
);

export type EnvironmentEvent = { service: string; environment: string; run?: string } & (
  | { type: 'environment.seen'; running: string | null }
  | { type: 'environment.deploying'; sha: string }
  | { type: 'environment.untouched'; unverified?: string }
  | { type: 'environment.verified'; sha: string; tests?: TestTally; ran?: number }
  | { type: 'environment.tested'; sha: string; tests: TestTally }
  | { type: 'environment.adopted'; sha: string; scriptsFrom: string; by?: string }
  | { type: 'environment.restored'; sha: string }
);

export type ServiceEvent = { service: string; run?: string } & (
  | { type: 'service.branch-seen'; source: string; head: string }
  | { type: 'service.held'; sha: string; reason: string }
  | { type: 'service.cleared' }
);

export type TrustEvent = { service: string; run?: string } & (
  | { type: 'service.evaluated'; fingerprint: string; passed: number; failed: number; failures?: string[] }
  | { type: 'trust.lost'; why: string }
  | { type: 'trust.shaped'; part: ShapePart; value: string }
  | ({ type: 'trust.moved' } & Omit<Move, 'at'>)
  | { type: 'review.marked'; run: string; by: string; mark: Mark; comment?: string; attention?: Attention }
);
export type Mark = 'agree' | 'disagree' | 'resolve';

export type VigilEvent = ({ type: 'drill.held' } & Omit<Drill, 'at'>) | { type: 'digest.sent'; cadence: number };

export type InstallationEvent =
  | { type: 'branch.moved'; source: string; head: string }
  | { type: 'halt.set'; scope: Scope; by: string; reason: string; stopped: string[] }
  /** Lifting that halt is no longer to resume this run. */
  | { type: 'halt.narrowed'; scope: Scope; without: string }
  | { type: 'halt.lifted'; scope: Scope; by: string }
  | { type: 'token.issued'; hash: string; id: string; person: string; by: string }
  | { type: 'token.revoked'; hash: string; by: string }
  /** A line for the story of a run, open or ended. */
  | { type: 'remark.made'; run: string; text: string }
  | { type: 'report.begun'; run: string; key: string }
  | { type: 'report.posted'; run: string; key: string; ref: string }
  | { type: 'report.caught-up'; follower: string; seq: number }
  | { type: 'message.queued'; notice: Notice }
  | { type: 'message.sent'; id: string; to: string; last: boolean };

export type FleetEvent =
  | ({ type: 'finding.recorded' } & Omit<SharedFinding, 'strength' | 'at'>)
  | ({ type: 'finding.withdrawn' } & Pick<SharedFinding, 'about' | 'scope' | 'subject'>)
  | { type: 'merge.approved'; id: string; joint: string; by: string; expiresAt: number; stamped?: boolean }
  | { type: 'merge.ended'; id: string };

export type Event =
  BoardEvent | FleetEvent | RunEvent | EnvironmentEvent | ServiceEvent | TrustEvent | VigilEvent | InstallationEvent;

export interface Entry {
  seq: number;
  at: number;
  event: Event;
}
