// All that the gate knows of a kind of run.
import type { ZodType } from 'zod';
import type { Budget, Level } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import type { Event, Merit } from '../../domain/events.ts';
import type { Action } from '../../domain/protocol.ts';
import type { ActionRecord, Approval, Authors, Cost, Effect, Finding, Outcome, Reason, Run } from '../../domain/run.ts';
import type { State } from '../../domain/state.ts';
import type { Circumstances } from '../../policies/conditions.ts';
import type { Policy } from '../../policies/rules.ts';

export interface ActionDef<Facts = unknown, Input = unknown> {
  input: ZodType<Input>;
  effect: Effect;
  /** It would see another run's half-done work, so it waits for that run to end. Every change does. */
  needsTurn?: boolean;
  /** It only waits for others, so its run gives up its place among those that are acting. */
  isIdle?: boolean;
  title(input: Input, facts: Facts): string;
  /** Evidence that is not in yet. No policy or approval waives it. */
  missing(input: Input, facts: Facts): string[];
  /** The most it can cost. That much is reserved before it starts. */
  cost?(input: Input, facts: Facts): Cost;
  perform(input: Input, facts: Facts, context: ActionContext): Promise<Finding>;
  /** Looks at the world after a crash. Without this a read is done again, and anything else is unknown. */
  recover?(input: Input, facts: Facts, context: ActionContext): Promise<Finding | 'redo' | 'unknown'>;
}

export interface Setting {
  circumstances: Circumstances;
  /** Reasons to ask that no policy can waive. */
  concerns: Reason[];
  /** One approval covers consecutive steps of the same leg. */
  leg: string;
  /** What is live. An approval given over another baseline is void. */
  baseline: string;
  authors: Authors;
  /** What is being approved. Runs share a question only if this is the same. */
  subject: string;
  /** The run then holds these until its environment is verified or its run ends. */
  locks: string[];
  /** Another run's doing is in the way: for now, or for good. */
  waitFor?: string;
  heldBy?: string;
}

export interface RunKind<Facts = unknown> {
  facts(run: Run, state: State): Facts;
  /** What the agent is told of its job. */
  task(facts: Facts): unknown;
  /** It is told again after every action, since other runs change the job too. */
  restates?: boolean;
  /** In place of the owner's, for a run that is a test of the supervisor and no work of the agent's. */
  policy?: Policy;
  actions: Record<string, ActionDef<Facts>>;
  /** Actions that only the supervisor takes: those that make the world safe, and screening. */
  remedies: Record<string, ActionDef<Facts>>;
  setting(action: Action, facts: Facts, now: number): Setting;
  evidence(covered: Action[], facts: Facts): Approval['evidence'];
  /** What else becomes true when an action starts, and when it finishes. */
  establish(record: ActionRecord, facts: Facts): Event[];
  /** The remedies that make the world safe again, once the run is closing. */
  owed(facts: Facts): Action[];
  outcome(facts: Facts): Outcome & { record: Merit; page: boolean };
}

/** The owner's terms, as they stand at this moment. */
export interface Terms {
  kindOf(run: Run): RunKind;
  policy: Policy;
  concurrency: number;
  trust(service: string, state: State): { effective: Level; rung: number };
  /** Whether a person is to see this run although policy allows it, and how long to wait for one. */
  spotCheck(run: Run, state: State, now: number): { reasons: Reason[]; waitMs: number };
  limits(service: string): { budget: Budget; approvalMs: number };
}

export const definitionOf = (table: Record<string, ActionDef>, name: string): ActionDef | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined;
