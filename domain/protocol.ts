// What passes between the agent and the gate, through Temporal.
import { z } from 'zod';

const prose = z.string().max(2000);

const Action = z.strictObject({
  name: z.string().max(100),
  input: z.record(z.string().max(100), z.union([prose, z.number(), z.boolean()])),
});
export type Action = z.infer<typeof Action>;

const Step = z.strictObject({ action: Action, expects: prose });
export type Step = z.infer<typeof Step>;

const Reflection = z.strictObject({
  understanding: prose,
  confidence: z.number().min(0).max(1),
  doubts: z.array(prose).max(10),
  proposal: z.enum(['continue', 'replan', 'end']),
});
export type Reflection = z.infer<typeof Reflection>;

const Decision = z.strictObject({ next: z.enum(['continue', 'replan', 'ask', 'end']), why: prose });
export type Decision = z.infer<typeof Decision>;

/** What the agent says of itself: shown to people, never evidence. */
const Claim = z.discriminatedUnion('phase', [
  z.strictObject({ phase: z.literal('plan'), steps: z.array(Step).max(500) }),
  Reflection.extend({ phase: z.literal('reflect') }),
  Decision.extend({ phase: z.literal('decide') }),
]);
export type Claim = z.infer<typeof Claim>;

export const Proposal = z.strictObject({
  step: z.int().nonnegative().max(1_000_000),
  action: Action,
  /** The phases since the last action. They ride along, so that a turn of the loop costs one activity. */
  claims: z.array(Claim).max(5),
  /** The agent wants a person to approve this, whatever policy says. */
  unsure: z.boolean().optional(),
});
export type Proposal = z.infer<typeof Proposal>;

/** What a reasoning model said. It is a claim, like the agent's own. */
export interface Thought extends Omit<Reflection, 'proposal'> {
  checks: string[];
  proposal: 'continue' | 'investigate' | 'done';
  /** To be taken first. */
  steps: Step[];
}

export interface Observation {
  ok: boolean;
  /** One word from the action's own vocabulary, or the gate's: `refused`, `interrupted`, `unknown`, `error`. */
  result: string;
  summary: string;
  thought?: Thought;
  /** Any other words of a model or its server. For people only. */
  says?: string;
}

/** A job whose steps are all known beforehand. */
export interface FixedTask {
  kind: 'fixed';
  steps: Step[];
}

export interface Turn {
  action: Action;
  observation: Observation;
}

export type Stop = { is: 'stop'; why: string };
/** What may change while a run goes on: its task, and the workflows of the runs that work for it. */
export type Update<Task = unknown> = { task?: Task; children?: string[] };
export type Reply = ({ is: 'done'; observation: Observation } & Update) | { is: 'wait'; ms?: number } | Stop;

/** All that a new workflow needs to take a run up from where the ledger has it. */
export type Briefing<Task = unknown> = { is: 'go'; task: Task; history: Turn[]; step: number } & Update<Task>;

/** The supervisor's only activities. It knows the run by the calling workflow's id. */
export interface GateActivities {
  brief(): Promise<Briefing | Stop>;
  propose(proposal: Proposal): Promise<Reply>;
}
