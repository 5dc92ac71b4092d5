// How the work leaves Belay: as a branch, and with a forge as a pull request. Nothing here can merge.
import type { Branches } from '../../../activities/coding/workshop.ts';
import { cardOf, isInCi, isSettled, PROGRESS_FILE } from '../../../domain/board.ts';
import type { ActionContext } from '../../../domain/context.ts';
import { messageOf } from '../../../domain/errors.ts';
import type { Approval, Effect, Finding } from '../../../domain/run.ts';
import { clip, codeSpan, short, some } from '../../../domain/text.ts';
import { refuseIfReleased } from './branch.ts';
import { type Facts, good } from './facts.ts';
import { loopAction } from './loop-action.ts';

const MOST_LISTED = 40;

/** Only a repository on this machine may be written to by an action that counts as a read. */
export const unlessReachedBy =
  (effect: Effect) =>
  ({ has }: Facts): string[] =>
    has.remote === (effect === 'change') ? [] : ['that is not how this repository is reached'];

/** The one way in which a branch moves. The config may have changed since the run was admitted. */
export async function moveBranch(facts: Facts, ...[branch, ...rest]: Parameters<Branches['move']>): Promise<void> {
  refuseIfReleased(facts.setup.config, branch);
  await (await facts.workshop()).branches.move(branch, ...rest);
}

/** The branches of drafts that the loop's own branch has overtaken, or is about to. */
const spentDrafts = ({ board }: Facts) =>
  Object.entries(board.shared ?? {}).filter(([, { task }]) => {
    const card = cardOf(board, task);
    return !card || isSettled(card) || isInCi(card.work);
  });

/** For the title of an action that delivers. */
export function andDeleting(facts: Facts): string {
  const branches = spentDrafts(facts).map(([branch]) => branch);
  return branches.length > 0 ? `, and delete ${some(branches)}` : '';
}

export async function deliverCommit(facts: Facts, commit: string, context: ActionContext): Promise<Finding> {
  const { job, reached } = facts.board;
  await moveBranch(facts, job.branch, commit, reached.delivered, context.signal);
  await facts.record(context, { type: 'board.reached', milestone: 'delivered', head: commit });
  const { branches, redact } = await facts.workshop();
  for (const [branch, draft] of spentDrafts(facts)) {
    // Someone may have it checked out. The next delivery tries again.
    await branches.remove(branch, draft.commit, context.signal).then(
      () => facts.record(context, { type: 'board.shared', branch }),
      (error) => context.log(`[Belay] ${branch} could not be deleted: ${redact(messageOf(error))}\n`),
    );
  }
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
    title: (facts) => `${facts.has.remote ? 'push' : 'save'} the branch ${facts.job.branch}${andDeleting(facts)}`,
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
