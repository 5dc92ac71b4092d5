// The two kinds of run in a coding loop: one for the backlog, and a worker for each task.
import { isInCi, isSettled } from '../../../domain/board.ts';
import type { LoopTask, WorkerTask } from '../../../domain/coding.ts';
import type { Action } from '../../../domain/protocol.ts';
import type { Closing, FinalStatus } from '../../../domain/run.ts';
import { count, short } from '../../../domain/text.ts';
import { troubleOn } from '../../../policies/backlog.ts';
import { NO_CIRCUMSTANCES } from '../../../policies/conditions.ts';
import type { RunKind, Setting } from '../../gate/kind.ts';
import { runAgent } from './agent.ts';
import { deliver, evidenceOfLoop, openPullRequest } from './delivery.ts';
import { Facts, type Setup } from './facts.ts';
import { inspectBranch } from './inspection.ts';
import { awaitCi, landTask, proposeTask, pushTask } from './landing.ts';
import { judge, plan } from './overseers.ts';
import { askPerson, CONCERNS, checkpoint, evidenceOfTask, permit, shareDraft } from './people.ts';
import { countIteration } from './session.ts';
import { checkTask } from './verdict.ts';
import { awaitWorkers, startWorkers } from './workers.ts';

type Verdict = ReturnType<RunKind['outcome']>;

const settingOf = ({ name }: Action, baseline: string, leg: string): Setting => ({
  circumstances: NO_CIRCUMSTANCES,
  concerns: Object.hasOwn(CONCERNS, name) ? [CONCERNS[name] as Setting['concerns'][number]] : [],
  leg,
  baseline,
  authors: { emails: [], logins: [] },
  subject: '',
  locks: [],
});

const common = (setup: Setup) => ({
  facts: (...about: Parameters<RunKind['facts']>) => new Facts(setup, ...about),
  restates: true,
  remedies: {},
  establish: countIteration,
  // A draft is on no one's branch, so there is nothing to make safe.
  owed: () => [],
});

const STATUSES: Partial<Record<Closing['cause'], FinalStatus>> = {
  halted: 'halted',
  stopped: 'halted',
  rejected: 'refused',
};

function unfinished({ run }: Facts, trouble: string | undefined): Verdict {
  const { cause, reason } = run.closing as Closing;
  const last = run.actions.at(-1)?.finding;
  const own = trouble ?? (last && !last.ok ? last.summary : 'the agent stopped before the work was done');
  const status = STATUSES[cause] ?? 'escalated';
  // An unfinished backlog can wait for the morning. An agent that had to be stopped cannot.
  return { status, reason: cause === 'done' ? own : reason, record: 'keep', page: cause === 'stopped' };
}

export const backlogKind = (setup: Setup): RunKind<Facts> => ({
  ...common(setup),
  task: ({ stage, has }): LoopTask => ({ kind: 'backlog', stage, has }),
  actions: {
    'branch.inspect': inspectBranch,
    'backlog.plan': plan,
    'workers.start': startWorkers,
    'workers.await': awaitWorkers,
    'backlog.judge': judge,
    'branch.save': deliver('read'),
    'branch.push': deliver('change'),
    'pull-request.open': openPullRequest,
  },
  setting: (action, { board }) => settingOf(action, board.head, 'delivery'),
  evidence: (_, facts) => evidenceOfLoop(facts),
  outcome(facts) {
    const { board, run } = facts;
    const { cards, job, head, base, pullRequest } = board;
    const tasks = cards.filter(({ work }) => work.stage !== 'split');
    const done = `${tasks.filter(isSettled).length} of ${count(tasks.length, 'task')} done`;
    if (facts.stage !== 'finished' || run.closing?.cause !== 'done') {
      const verdict = unfinished(facts, troubleOn(board));
      return { ...verdict, reason: `${verdict.reason} (${done})` };
    }
    const where = head === base ? 'with nothing to commit' : `on ${job.branch} at ${short(head)}`;
    const reason = `${done}, ${where}${pullRequest ? `: ${pullRequest}` : ''}`;
    return { status: 'completed', reason, record: head === run.sha ? 'keep' : 'credit', page: false };
  },
});

export const taskKind = (setup: Setup): RunKind<Facts> => ({
  ...common(setup),
  task: ({ card: { work }, job, has }): WorkerTask => ({
    kind: 'task',
    stage: work.stage,
    step: work.step,
    steps: job.steps.map(({ name, check, checkpoint }) => ({ name, check, checkpoint })),
    has,
  }),
  actions: {
    'agent.run': runAgent,
    'task.ask': askPerson,
    'task.check': checkTask,
    'task.permit': permit,
    'draft.save': shareDraft('read'),
    'draft.push': shareDraft('change'),
    'task.checkpoint': checkpoint,
    'task.land': landTask,
    'branch.push': pushTask,
    'pull-request.open': proposeTask,
    'ci.await': awaitCi,
  },
  // A question is about one draft, and covers nothing after it. One about a commit covers its way to CI.
  setting: (action, { card: { work } }) =>
    isInCi(work)
      ? settingOf(action, work.candidate ?? '', 'delivery')
      : settingOf(action, work.draft ?? '', JSON.stringify(action)),
  evidence: (_, facts) => evidenceOfTask(facts),
  outcome(facts) {
    const { id, work, commit } = facts.card;
    const ended = (reason: string): Verdict => ({ status: 'completed', reason, record: 'keep', page: false });
    if (work.stage === 'landed') return ended(`${id} is done, as ${short(commit)}`);
    return work.stage === 'too-large' ? ended(`${id} goes back to the planner`) : unfinished(facts, undefined);
  },
});
