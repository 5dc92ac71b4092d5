import type { Level } from './config.ts';
import type { Action, Observation, Step } from './protocol.ts';

export type Queue = 'turn' | 'slot' | 'window' | 'halt';
export type Effect = 'think' | 'read' | 'change';
export type Trigger = 'merge' | 'person' | 'retry' | 'rollback';
export type FinalStatus =
  | 'released'
  | 'completed'
  | 'observed'
  | 'refused'
  | 'rolled-back'
  | 'escalated'
  | 'halted'
  | 'superseded'
  | 'rollback-failed';
export type Status = 'queued' | 'running' | 'waiting' | FinalStatus;

export interface Cost {
  tokens: number;
  usd: number;
}

export interface Spend extends Cost {
  actions: number;
  /** Milliseconds, not counting waits for a person or for the service's turn. */
  time: number;
}

/** An observation with the part that stays in the ledger. */
export interface Finding<Detail = unknown> extends Observation {
  detail?: Detail;
  /** What it really cost. Absent, the reservation stands. */
  cost?: Cost;
}

export interface ActionRecord {
  id: string;
  /** Absent from the supervisor's own actions. */
  step?: number;
  action: Action;
  /** Absent if the gate refused it. */
  effect?: Effect;
  reserved?: Cost;
  /** The approval that let it through. */
  approval?: string;
  /** How often it was taken up again after a crash. */
  recoveries: number;
  /** What it wrote down of its remote work, so that a crash or a halt can find that again. */
  note?: string;
  finding?: Finding;
}

export interface Reason {
  rule: string;
  why: string;
  /** How many people the rule wants, if more than one. */
  approvers?: number;
  notAuthor?: boolean;
  /** It does not depend on what the change is, so one answer may serve a whole merge. */
  general?: boolean;
}

/** Who made a change, as git and the forge know them. */
export interface Authors {
  emails: string[];
  logins: string[];
}

export interface ApprovalRequest {
  id: string;
  /** The first is the action that asked; the rest is the plan as far as the next production change. */
  covers: { action: Action; title: string; baseline: string }[];
  reasons: Reason[];
  /** Labelled lines for the person: the change, the evidence, the rollback target. */
  evidence: [label: string, text: string][];
  authors: Authors;
  /** The id under which it may be answered together with the rest of its merge. */
  joint?: string;
  expiresAt: number;
}

export interface Approval extends ApprovalRequest {
  status: 'open' | 'approved' | 'rejected' | 'withdrawn';
  /** Who has answered so far. */
  by: string[];
  askedAt: number;
  /** What the last of them said. */
  comment?: string;
}

export interface Closing {
  cause: 'done' | 'halted' | 'stopped' | 'rejected' | 'held' | 'escalated' | 'superseded' | 'rollback';
  reason: string;
  /** False only for a person's plain halt, after which nothing more changes. */
  restore: boolean;
  supersededBy?: string;
}

export interface Outcome {
  status: FinalStatus;
  reason: string;
}

export interface Admission {
  kind: string;
  service: string;
  sha: string;
  title: string;
  trigger: Trigger;
  by?: string;
  /** Set if the same commit started runs in other services. */
  merge?: string;
  /** For a person's rollback: where each environment goes. */
  restoreTo?: Record<string, string>;
  /** The environment whose deploy it cut short. */
  cutShort?: string;
  /** The run that this one works for. It draws on that run's budget, and ends with it. */
  parent?: string;
  /** In place of the configured limits for a run. */
  budget?: Partial<Spend>;
  /** For a coding run: its board, and a worker's task on it. */
  board?: string;
  task?: string;
}

export interface Run extends Admission {
  id: string;
  admittedAt: number;
  /** Rises with each new workflow, which shuts the earlier ones out. */
  generation: number;
  actions: ActionRecord[];
  approvals: Approval[];
  plan: Step[];
  claimedStep: number;
  spent: Spend;
  /** When `spent.time` was last brought up to date; absent while the clock is stopped. */
  clockAt?: number;
  waiting?: { for: Queue | 'approval'; why: string; action?: Action };
  /** A person has let it through windows and freezes. */
  glassBroken?: boolean;
  /** The level in force at its latest change, or before any at its latest action. */
  level?: Level;
  /** One of its approvals was given without a look, so it earns no trust. */
  stamped?: boolean;
  closing?: Closing;
  closings: number;
  ended?: Outcome & { at: number };
}
