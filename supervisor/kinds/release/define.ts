import { z } from 'zod';
import type { ActionContext } from '../../../domain/context.ts';
import type { Preparation, StageAction } from '../../../domain/release.ts';
import type { Effect, Finding } from '../../../domain/run.ts';
import { short } from '../../../domain/text.ts';
import type { ActionDef } from '../../gate/kind.ts';
import { missingForStage, missingToPrepare } from './evidence.ts';
import type { Facts } from './facts.ts';

const NoInput = z.strictObject({});
const InEnvironment = z.strictObject({ environment: z.string() });

export const preparation = (
  name: Preparation,
  title: string,
  perform: (facts: Facts, context: ActionContext) => Promise<Finding>,
): ActionDef<Facts> => ({
  input: NoInput,
  effect: 'read',
  title: () => title,
  missing: (_, facts) => missingToPrepare(name, facts),
  perform: (_, facts, context) => perform(facts, context),
});

export interface EnvironmentAction {
  /** Its place in the pipeline. Without one it needs no evidence. */
  step?: StageAction;
  effect: Effect;
  title(environment: string, sha: string): string;
  perform(environment: string, facts: Facts, context: ActionContext): Promise<Finding>;
  recover?(environment: string, facts: Facts, context: ActionContext): Promise<Finding | 'redo' | 'unknown'>;
}

export const inEnvironment = ({
  step,
  effect,
  title,
  perform,
  recover,
}: EnvironmentAction): ActionDef<Facts, { environment: string }> => ({
  input: InEnvironment,
  effect,
  needsTurn: true,
  title: ({ environment }, facts) => title(environment, short(facts.run.sha)),
  missing: ({ environment }, facts) => (step ? missingForStage(step, environment, facts) : []),
  perform: ({ environment }, facts, context) => perform(environment, facts, context),
  recover: recover && (({ environment }, facts, context) => recover(environment, facts, context)),
});
