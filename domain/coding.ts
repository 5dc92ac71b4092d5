// What the agent is told of a coding run. The supervisor restates it after every action.
import type { Work } from './board.ts';

/** What the backlog as a whole needs next. */
export type LoopStage =
  'inspect' | 'plan' | 'dispatch' | 'wait' | 'judge' | 'deliver' | 'propose' | 'finished' | 'stuck';

/** `ci` is the forge's. */
export type Means = { judge: boolean; remote: boolean; forge: boolean; ci: boolean };

export interface LoopTask {
  kind: 'backlog';
  stage: LoopStage;
  has: Means;
}

export interface WorkerTask {
  kind: 'task';
  stage: Work['stage'];
  step: number;
  steps: { name: string; check: boolean; checkpoint: boolean }[];
  has: Means;
}

export type CodingTask = LoopTask | WorkerTask;

type Place = Pick<WorkerTask, 'stage' | 'step'>;

/** Where a task goes when `stage` has gone well. */
export function after({ stage, step }: Place, steps: WorkerTask['steps'], has: Means): Place {
  const isLast = step >= steps.length - 1;
  const { check, checkpoint } = steps[step] ?? {};
  const at = (next: Work['stage']): Place => ({ stage: next, step });
  if (stage === 'question') return at('agent');
  if (stage === 'share') return at('checkpoint');
  if (stage === 'land') return at(has.ci ? 'push' : 'landed');
  if (stage === 'push') return at('propose');
  if (stage === 'propose') return at('ci');
  if (stage === 'ci') return at('landed');
  if (stage === 'agent' && (check || isLast)) return at('check');
  if (stage !== 'checkpoint' && checkpoint) return at('share');
  return isLast ? at('land') : { stage: 'agent', step: step + 1 };
}
