// The reasoner of a coding run, and of each of its workers. The coding agent thinks; this only keeps the order.
import { after, type CodingTask, type LoopTask, type WorkerTask } from '../domain/coding.ts';
import type { Step, Turn } from '../domain/protocol.ts';
import type { Reasoner } from './reasoner.ts';

const step = (name: string, expects: string, input: Step['action']['input'] = {}): Step => ({
  action: { name, input },
  expects,
});

const PROPOSE = step('pull-request.open', 'a pull request waits for a person');

function stepsOfLoop({ stage, has }: LoopTask): Step[] {
  if (stage === 'inspect') return [step('branch.inspect', 'the work can go on from where the branch is')];
  const line: [LoopTask['stage'], boolean, Step][] = [
    ['plan', true, step('backlog.plan', 'the planner writes tasks')],
    ['dispatch', true, step('workers.start', 'each task that is ready gets a worker')],
    ['wait', true, step('workers.await', 'a worker lands its task')],
    ['judge', has.judge, step('backlog.judge', 'the judge finds the spec met')],
    // A local branch is saved as each task lands.
    [
      'deliver',
      has.remote || stage === 'deliver',
      step(has.remote ? 'branch.push' : 'branch.save', 'the branch holds every commit'),
    ],
    ['propose', has.forge, PROPOSE],
  ];
  const first = line.findIndex(([name]) => name === stage);
  return first < 0 ? [] : line.slice(first).flatMap(([, applies, planned]) => (applies ? [planned] : []));
}

function stepsOfWorker(task: WorkerTask): Step[] {
  const input = { step: task.steps[task.step]?.name ?? '' };
  const steps: Partial<Record<WorkerTask['stage'], Step>> = {
    agent: step('agent.run', 'the coding agent does its part', input),
    question: step('task.ask', 'a person answers'),
    check: step('task.check', 'the checks pass', input),
    leave: step('task.permit', 'a person allows the change to the tests'),
    share: step(task.has.remote ? 'draft.push' : 'draft.save', 'the draft can be looked at', input),
    checkpoint: step('task.checkpoint', 'a person accepts the draft', input),
    land: step('task.land', 'the task is one commit on top of the others'),
    push: step('branch.push', 'the branch holds that commit'),
    propose: PROPOSE,
    ci: step('ci.await', 'CI is green on that commit'),
  };
  const first = steps[task.stage];
  return first ? [first, ...stepsOfWorker({ ...task, ...after(task, task.steps, task.has) })] : [];
}

const stepsOf = (task: CodingTask): Step[] => (task.kind === 'backlog' ? stepsOfLoop(task) : stepsOfWorker(task));

const MEANINGS: Record<string, string> = {
  agent: 'The task is not done, so a fresh session takes it up with the evidence.',
  question: 'The agent cannot go on without an answer.',
  leave: 'The agent insists on changing the tests, which is for a person to allow.',
  exhausted: 'Its repairs are used up.',
  'too-large': 'The task is too large for one session, so the planner must split it.',
  inspect: 'Belay was restarted, so the branch may have changed.',
  plan: 'The planner has work to do.',
  dispatch: 'More tasks are ready.',
  wait: 'Other workers are still at it.',
  stuck: 'The backlog cannot be finished without a person.',
};

export const codingReasoner: Reasoner<CodingTask> = {
  plan: async ({ task }) => stepsOf(task),

  async reflect({ task, history }, { expects }, remaining) {
    const { ok, result } = (history.at(-1) as Turn).observation;
    const steps = stepsOf(task);
    const sure = { confidence: 1, doubts: [] };
    if (ok && JSON.stringify(steps) === JSON.stringify(remaining) && task.stage !== 'stuck')
      return { ...sure, understanding: `As expected: ${expects}.`, proposal: 'continue' };
    if (ok && task.stage === 'finished') return { ...sure, understanding: 'Every task is done.', proposal: 'replan' };
    if (result === 'inspected' && steps.length > 0)
      return { ...sure, understanding: `As expected: ${expects}.`, proposal: 'replan' };
    if (result === 'error' || result === 'refused')
      return { ...sure, understanding: 'Trying that again would not help.', proposal: 'end' };
    const understanding = MEANINGS[task.stage] ?? 'The facts have changed.';
    return { ...sure, understanding, proposal: steps.length > 0 ? 'replan' : 'end' };
  },
};
