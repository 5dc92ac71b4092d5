// How a checked draft becomes a task's one commit: at once, or else when the forge's CI has found it green.
import { isInCi, PROGRESS_FILE } from '../../../domain/board.ts';
import type { ActionContext } from '../../../domain/context.ts';
import { messageOf } from '../../../domain/errors.ts';
import type { Finding } from '../../../domain/run.ts';
import { remembered, Serial } from '../../../domain/serial.ts';
import { clip, count, short, some } from '../../../domain/text.ts';
import { SIGNALS } from '../../../policies/coding-prompts.ts';
import { andDeleting, deliverCommit, proposeCommit } from './delivery.ts';
import { bad, type Facts, good } from './facts.ts';
import { objection } from './verdict.ts';
import { advance, atStage, contest, fail, update } from './work.ts';

/** By board. Tasks land one at a time, so that each is checked, here and by CI, on exactly what it lands on. */
const landings = new Map<string, Serial>();

export const landTask = atStage('land', {
  // Nothing leaves this machine, and only Belay's own branch moves.
  effect: 'read',
  title: (task, _, { job }) => `commit ${task} to ${job.branch}`,
  perform: (facts, context) =>
    remembered(landings, facts.board.id, () => new Serial()).run(async () => {
      await facts.until(() => !facts.board.cards.some(({ work }) => isInCi(work)), context.signal);
      return rebaseAndLand(facts, context);
    }, context.signal),
});

async function rebaseAndLand(facts: Facts, context: ActionContext): Promise<Finding> {
  const { drafts } = await facts.workshop();
  const { head } = facts.board;
  const { id, work } = facts.card;
  if (work.base === head) return land(facts, work.draft as string, work.evidence ?? '', context);

  const { draft, conflicts } = await drafts.rebase(work.draft as string, head, context.signal);
  if (conflicts.length > 0) {
    const why = `other work has landed, and conflicts with this in ${some(conflicts, 20)}. Settle the conflicts, keeping both`;
    // Being second is no fault, so it costs no repair. The cap on iterations bounds it.
    await update(facts, context, { stage: 'agent', base: head, draft, conflicts, setback: { why } });
    await contest(facts, context, 'has conflicts', conflicts);
    return bad('conflict', `${id} conflicts with ${short(head)} in ${some(conflicts)}`);
  }
  const { finding, evidence } = await objection(facts, { base: head, draft }, true, context);
  return finding ?? land(facts, draft, evidence, context);
}

async function land(facts: Facts, draft: string, evidence: string, context: ActionContext): Promise<Finding> {
  const { id } = facts.card;
  const commit = await commitOf(facts, draft, evidence, context.signal);
  context.signal.throwIfAborted();
  if (facts.has.ci) {
    await advance(facts, context, { base: facts.board.head, draft, candidate: commit, evidence });
    return good('committed', `${id} goes to CI as ${short(commit)}`);
  }
  await facts.record(context, { type: 'board.landed', task: id, commit, evidence });
  const summary = `${id} is done, as ${short(commit)}`;
  try {
    if (!facts.has.remote) await deliverCommit(facts, commit, context);
    return good('landed', summary);
  } catch (error) {
    // Someone may have the branch checked out for a look. The run tries again at its end.
    const { redact } = await facts.workshop();
    return good('landed', `${summary}, but ${facts.job.branch} could not be moved yet: ${redact(messageOf(error))}`);
  }
}

async function commitOf(facts: Facts, draft: string, evidence: string, signal: AbortSignal): Promise<string> {
  const { drafts, redact } = await facts.workshop();
  const { head } = facts.board;
  const { id, title, work } = facts.card;
  const notes = clip(work.handoff[SIGNALS.notes]?.trim() ?? '', 2000);
  const entry = [
    `## ${id}: ${title}\n`,
    `- Evidence: ${evidence}`,
    `- Run: ${facts.run.id}, with ${count(work.failures, 'repair')}`,
    ...work.permitted.map((each) => `- With a person's leave, it ${each}`),
    ...(notes ? [`\nThe agent's notes:\n\n${notes.replace(/^/gm, '> ')}`] : []),
  ].join('\n');
  const before = (await drafts.text(head, PROGRESS_FILE, signal)) || '# Progress\n';
  const message = redact(`${clip(`${id}: ${title}`, 100)}\n\n${evidence}\n\nBelay-Task: ${id}\n`);
  const progress = `${before.trimEnd()}\n\n${redact(entry)}\n`;
  return drafts.commit({ draft, parent: head, message, progress }, signal);
}

/** One stage of a commit's way to CI. */
const towardsCi = (stage: 'push' | 'propose', deed: typeof deliverCommit, title: (facts: Facts) => string) =>
  atStage(stage, {
    effect: 'change',
    title: (_, __, facts) => title(facts),
    async perform(facts, context) {
      const finding = await deed(facts, facts.card.work.candidate as string, context);
      await advance(facts, context);
      return finding;
    },
  });

export const pushTask = towardsCi(
  'push',
  deliverCommit,
  (facts) => `push ${facts.card.id} to ${facts.job.branch}${andDeleting(facts)}`,
);

/** Before CI is awaited, since much of it runs only on pull requests. */
export const proposeTask = towardsCi('propose', proposeCommit, ({ card }) => `have ${card.id} in a pull request`);

export const awaitCi = atStage('ci', {
  effect: 'read',
  title: (task) => `wait for CI on ${task}`,
  async perform(facts, context) {
    const { id, work } = facts.card;
    const commit = work.candidate as string;
    const { ci, drafts } = await facts.workshop();
    if (!ci) throw new Error('belay.yaml no longer names the checks to wait for');
    const { ok, says, isUndecided } = await ci.check(commit, context);
    const verdict = `CI is ${ok ? 'green' : 'not green'} on ${short(commit)}: ${says}`;
    // No session could mend that.
    if (isUndecided) throw new Error(`${verdict}. If a check runs only after a merge, set ci.beforeMerge`);
    if (!ok) {
      const changes = await drafts.changes(work.base as string, work.draft as string, context.signal);
      await contest(
        facts,
        context,
        'fails CI',
        changes.map(({ path }) => path),
      );
      return fail(facts, context, { result: 'red', why: verdict });
    }
    await facts.record(context, { type: 'board.landed', task: id, commit, evidence: `${work.evidence}; ${verdict}` });
    return good('green', `${id} is done, and ${verdict}`);
  },
});
