// How the work leaves Belay: as a branch, and with a forge as a pull request. Nothing here can merge.
import type { Ci } from '../../../activities/checks/checks.ts';
import { type Board, MOST_REPAIRS } from '../../../domain/board.ts';
import type { Approval, Effect } from '../../../domain/run.ts';
import { clip, codeSpan, short } from '../../../domain/text.ts';
import { bad, type Facts, good } from './facts.ts';
import { loopAction } from './loop-action.ts';

const MOST_LISTED = 40;

const commitsOf = ({ cards, landed }: Board) => landed.flatMap((task) => cards.find(({ id }) => id === task) ?? []);

export const deliver = (effect: Effect) =>
  loopAction('deliver', {
    effect,
    title: ({ job, has }) => `${has.remote ? 'push' : 'save'} the branch ${job.branch}`,
    missing: ({ has }) => (has.remote === (effect === 'change') ? [] : ['that is not how this repository is reached']),
    async perform(facts, context) {
      const { job, head, reached } = facts.board;
      await (await facts.workshop()).drafts.deliver(job.branch, head, reached.delivered, context.signal);
      await facts.record(context, { type: 'board.reached', milestone: 'delivered', head });
      return good('delivered', `${job.branch} is at ${short(head)}`);
    },
  });

export const openPullRequest = loopAction('propose', {
  effect: 'change',
  title: () => 'open a pull request',
  async perform(facts, context) {
    const { job, head } = facts.board;
    const { forge, redact } = await facts.workshop();
    const lines = commitsOf(facts.board)
      .slice(0, MOST_LISTED)
      .map(({ id, title, work }) => `- ${codeSpan(`${id}: ${title}`, 200)}\n  ${codeSpan(work.evidence ?? '')}`);
    const body = [
      `A coding agent wrote this in ${facts.run.id}. Belay checked each task, and never merges.\n`,
      ...lines,
    ];
    // A title cannot be quoted, so its mentions and references are defused.
    const title = clip(job.title, 200).replace(/[@#]/g, '$&\u200b');
    const request = { head: job.branch, title: redact(title), body: redact(body.join('\n')) };
    const pullRequest = await forge?.openPullRequest(request, context.signal);
    await facts.record(context, { type: 'board.reached', milestone: 'proposed', head, pullRequest });
    return good('opened', `${pullRequest} proposes ${short(head)}`);
  },
});

export const awaitCi = loopAction('ci', {
  effect: 'read',
  title: () => 'wait for CI',
  async perform(facts, context) {
    const { head, rounds, cards } = facts.board;
    const { ok, says, isUndecided } = await ((await facts.workshop()).ci as Ci).check(head, context);
    const summary = `CI is ${ok ? 'green' : 'not green'} on ${short(head)}: ${says}`;
    if (ok) await facts.record(context, { type: 'board.reached', milestone: 'green', head });
    else if (isUndecided || rounds.ci >= MOST_REPAIRS)
      await facts.record(context, { type: 'board.stopped', why: summary });
    else {
      const text = `${summary}\n\nThe CI files of the repository say what those checks run. Find the cause, and fix it.`;
      const task = { id: `ci-${cards.length + 1}-${short(head)}`, title: 'Make CI pass', text, dependsOn: [] };
      await facts.record(context, { type: 'board.added', by: 'ci', tasks: [task] });
    }
    return ok ? good('green', summary) : bad('red', summary);
  },
});

export const evidenceOfLoop = ({ board }: Facts): Approval['evidence'] => [
  ['branch', `${board.job.branch}, from ${short(board.base)} to ${short(board.head)}`],
  ...commitsOf(board)
    .slice(-MOST_LISTED)
    .map(({ id, title, work }): [string, string] => [id, `${clip(title, 100)}: ${work.evidence}`]),
];
