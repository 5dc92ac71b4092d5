// How the work leaves Belay: as a branch, and with a forge as a pull request. Nothing here can merge.
import { PROGRESS_FILE } from '../../../domain/board.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Approval, Effect, Finding } from '../../../domain/run.ts';
import { clip, codeSpan, short } from '../../../domain/text.ts';
import { type Facts, good } from './facts.ts';
import { loopAction } from './loop-action.ts';

const MOST_LISTED = 40;

/** Only a repository on this machine may be written to by an action that counts as a read. */
export const unlessReachedBy =
  (effect: Effect) =>
  ({ has }: Facts): string[] =>
    has.remote === (effect === 'change') ? [] : ['that is not how this repository is reached'];

export async function deliverCommit(facts: Facts, commit: string, context: ActionContext): Promise<Finding> {
  const { job, reached } = facts.board;
  await (await facts.workshop()).drafts.deliver(job.branch, commit, reached.delivered, context.signal);
  await facts.record(context, { type: 'board.reached', milestone: 'delivered', head: commit });
  return good('delivered', `${job.branch} is at ${short(commit)}`);
}

export async function proposeCommit(facts: Facts, commit: string, context: ActionContext): Promise<Finding> {
  const { job, cards, run } = facts.board;
  const { forge, redact } = await facts.workshop();
  const tasks = cards.filter(({ isDone, work }) => !isDone && work.stage !== 'split').slice(0, MOST_LISTED);
  const body = [
    `A coding agent writes this in ${run}, a commit for each task. Belay checks each, and never merges.`,
    `The evidence is in \`${PROGRESS_FILE}\`, and a task that has no entry there is still to come.\n`,
    ...tasks.map(({ id, title }) => `- ${codeSpan(`${id}: ${title}`, 200)}`),
  ];
  // A title cannot be quoted, so its mentions and references are defused.
  const title = clip(job.title, 200).replace(/[@#]/g, '$&\u200b');
  const request = { head: job.branch, title: redact(title), body: redact(body.join('\n')) };
  const pullRequest = await forge?.openPullRequest(request, context.signal);
  await facts.record(context, { type: 'board.reached', milestone: 'proposed', head: commit, pullRequest });
  return good('opened', `${pullRequest} proposes ${short(commit)}`);
}

export const deliver = (effect: Effect) =>
  loopAction('deliver', {
    effect,
    title: ({ job, has }) => `${has.remote ? 'push' : 'save'} the branch ${job.branch}`,
    missing: unlessReachedBy(effect),
    perform: (facts, context) => deliverCommit(facts, facts.board.head, context),
  });

export const openPullRequest = loopAction('propose', {
  effect: 'change',
  title: () => 'open a pull request',
  perform: (facts, context) => proposeCommit(facts, facts.board.head, context),
});

export const evidenceOfLoop = ({ board: { job, base, head, cards, landed } }: Facts): Approval['evidence'] => [
  ['branch', `${job.branch}, from ${short(base)} to ${short(head)}`],
  ...landed
    .slice(-MOST_LISTED)
    .flatMap((task) => cards.find(({ id }) => id === task) ?? [])
    .map(({ id, title, work }): [string, string] => [id, `${clip(title, 100)}: ${work.evidence}`]),
];
