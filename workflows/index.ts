import type { CodingTask } from '../domain/coding.ts';
import type { FixedTask } from '../domain/protocol.ts';
import type { ReleaseTask } from '../domain/release.ts';
import { codingReasoner } from './coding.ts';
import { fixedReasoner } from './fixed.ts';
import { loop } from './loop.ts';
import { releaseReasoner } from './model.ts';
import type { Reasoner } from './reasoner.ts';

type Task = ReleaseTask | FixedTask | CodingTask;

const REASONERS = { fixed: fixedReasoner, backlog: codingReasoner, task: codingReasoner };

const reasonerFor = (task: Task) => ('kind' in task ? REASONERS[task.kind] : releaseReasoner) as Reasoner<Task>;

export const run = (): Promise<string> =>
  loop<Task>({
    plan: (situation) => reasonerFor(situation.task).plan(situation),
    reflect: (situation, ...turn) => reasonerFor(situation.task).reflect(situation, ...turn),
  });
