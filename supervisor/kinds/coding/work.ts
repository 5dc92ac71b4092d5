// What the actions of a worker have in common.
import { z } from 'zod';
import { MOST_REPAIRS, type Work, type WorkStage } from '../../../domain/board.ts';
import { after } from '../../../domain/coding.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Effect, Finding } from '../../../domain/run.ts';
import { CODING } from '../../../domain/standing.ts';
import { clip } from '../../../domain/text.ts';
import type { ActionDef } from '../../gate/kind.ts';
import { INTERRUPTED } from '../../gate/performer.ts';
import { bad, type Facts } from './facts.ts';

const MOST_PATHS = 20;

interface TaskAction {
  effect: Effect;
  title(task: string, step: string, facts: Facts): string;
  missing?(facts: Facts): string[];
  perform(facts: Facts, context: ActionContext): Promise<Finding>;
}

export const stepOf = ({ job, card }: Facts) => job.steps[card.work.step] as Facts['job']['steps'][number];

/** Only the supervisor moves a task from stage to stage, so being at one is the evidence of all before it. */
export const atStage = (stage: WorkStage, { effect, title, missing, perform }: TaskAction): ActionDef<Facts> => ({
  input: z.strictObject({ step: z.string().optional() }),
  effect,
  title: (input, facts) => title(facts.card.id, (input as { step?: string }).step ?? '', facts),
  missing(input, facts) {
    const { id, work } = facts.card;
    const { name } = stepOf(facts);
    const isThere = work.stage === stage && ((input as { step?: string }).step ?? name) === name;
    return isThere ? (missing?.(facts) ?? []) : [`${id} is at the stage "${work.stage}" of ${name}`];
  },
  perform: (_, facts, context) => perform(facts, context),
  // The board says how far it got.
  recover: async () => INTERRUPTED,
});

export const update = (facts: Facts, context: ActionContext, change: Partial<Work>): Promise<void> =>
  facts.record(context, { type: 'board.worked', task: facts.card.id, work: { ...facts.card.work, ...change } });

export const advance = (facts: Facts, context: ActionContext, change: Partial<Work> = {}): Promise<void> =>
  update(facts, context, { ...change, ...after(facts.card.work, facts.job.steps, facts.has) });

/** Sends the task back to the agent, with this action's log, unless its repairs are used up. */
export async function fail(
  facts: Facts,
  context: ActionContext,
  { result, why }: { result: string; why: string },
  change: Partial<Work> = {},
): Promise<Finding> {
  const failures = facts.card.work.failures + 1;
  const isOver = failures > MOST_REPAIRS;
  const setback = { why: clip(why, 1500), log: context.id };
  await update(facts, context, { ...change, failures, setback, stage: isOver ? 'exhausted' : 'agent' });
  const next = isOver ? `all ${MOST_REPAIRS} repairs are used` : `repair ${failures} of ${MOST_REPAIRS} follows`;
  return bad(result, `${facts.card.id} is not done: ${setback.why}; ${next}`);
}

/** Tells the other workers to keep away from these files. */
export const contest = (facts: Facts, context: ActionContext, evidence: string, paths: string[]): Promise<void> =>
  context.announce({
    type: 'finding.recorded',
    ...facts.topicOf(facts.card.id),
    evidence: `${facts.card.id} ${evidence}`,
    paths: paths.slice(0, MOST_PATHS),
    run: facts.run.id,
    service: CODING,
  });
