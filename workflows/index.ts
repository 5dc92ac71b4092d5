import type { FixedTask } from '../domain/protocol.ts';
import type { ReleaseTask } from '../domain/release.ts';
import { fixedReasoner } from './fixed.ts';
import { loop } from './loop.ts';
import { releaseReasoner } from './model.ts';
import type { Reasoner } from './reasoner.ts';

type Task = ReleaseTask | FixedTask;

const reasonerFor = (task: Task) => ('kind' in task ? fixedReasoner : releaseReasoner) as Reasoner<Task>;

export const run = (): Promise<string> =>
  loop<Task>({
    plan: (situation) => reasonerFor(situation.task).plan(situation),
    reflect: (situation, step) => reasonerFor(situation.task).reflect(situation, step),
  });
