import { z } from 'zod';
import type { LoopStage } from '../../../domain/coding.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Effect, Finding } from '../../../domain/run.ts';
import type { ActionDef } from '../../gate/kind.ts';
import { INTERRUPTED } from '../../gate/performer.ts';
import type { Facts } from './facts.ts';

interface LoopAction {
  effect: Effect;
  title(facts: Facts): string;
  missing?(facts: Facts): string[];
  perform(facts: Facts, context: ActionContext): Promise<Finding>;
}

/** An action of the run as a whole. Without a `stage` it is harmless at any, which lets workers change the board meanwhile. */
export const loopAction = (
  stage: LoopStage | undefined,
  { effect, title, missing, perform }: LoopAction,
): ActionDef<Facts> => ({
  input: z.strictObject({}),
  effect,
  title: (_, facts) => title(facts),
  missing: (_, facts) =>
    stage && facts.stage !== stage ? [`the backlog is at the stage "${facts.stage}"`] : (missing?.(facts) ?? []),
  perform: (_, facts, context) => perform(facts, context),
  recover: async () => INTERRUPTED,
});
