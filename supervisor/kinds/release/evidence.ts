// Promise 2: what must be in the ledger before each step. The pipeline's order is the evidence.
import type { Preparation, StageAction } from '../../../domain/release.ts';
import { short } from '../../../domain/text.ts';
import type { Facts } from './facts.ts';

const UNPREPARED: Record<Preparation, string> = {
  'change.read': 'the change has not been read',
  'ci.check': 'CI is not green on this commit',
  'manifest.check': 'the manifests have not been checked',
};

/** A failed check cannot be rolled again until it passes. */
const failed = ({ progress }: Facts): string[] =>
  progress.failure ? [`this release has already failed: ${progress.failure.observation.summary}`] : [];

export function missingToPrepare(name: Preparation, facts: Facts): string[] {
  const [next] = facts.progress.toPrepare;
  if (next === name) return failed(facts);
  return next && facts.progress.toPrepare.includes(name) ? [UNPREPARED[next]] : [`${name} is not needed again`];
}

export function missingForStage(name: StageAction, environment: string, facts: Facts): string[] {
  const { stages, sha } = facts.task;
  const index = stages.findIndex((stage) => stage.name === environment);
  if (index < 0) return [`there is no environment ${environment}`];
  const earlier = stages.slice(0, index).filter((stage) => facts.stage(stage.name).next !== 'verified');
  const missing = [
    ...failed(facts),
    ...facts.progress.toPrepare.map((preparation) => UNPREPARED[preparation]),
    ...earlier.map((stage) => `${stage.name} is not verified on ${short(sha)}`),
  ];
  const { next, edited, deployed } = facts.stage(environment);
  // Looking again does no harm while nothing has been changed.
  const isInOrder = name === next || (name === 'inspect' && !edited && !deployed);
  if (missing.length > 0 || isInOrder) return missing;
  return [next === 'verified' ? `${environment} is verified already` : `the next step in ${environment} is ${next}`];
}
