// The planner and the judge. Each answers with a list of tasks, and its edits are thrown away.
import { MOST_REPAIRS, type Task } from '../../../domain/board.ts';
import type { ActionContext } from '../../../domain/context.ts';
import { InputError } from '../../../domain/errors.ts';
import type { Finding } from '../../../domain/run.ts';
import { checkTasks, parseJson, tasksOf } from '../../../domain/tasks.ts';
import { clip, count, short, some } from '../../../domain/text.ts';
import { awaitsSplit } from '../../../policies/backlog.ts';
import { SIGNALS } from '../../../policies/coding-prompts.ts';
import { bad, type Facts, good } from './facts.ts';
import { loopAction } from './loop-action.ts';
import { type Briefing, capReached, holdSession } from './session.ts';

const MOST_TRIES = 3;

interface Question extends Pick<Briefing, 'role' | 'sections' | 'handoff'> {
  /** Why a well-formed answer will not do. */
  flaw?(tasks: Task[]): string | undefined;
  accept(tasks: Task[], session: string): Promise<Finding>;
}

/** No answer is never taken for a good one. The next try is told what was wrong. */
async function ask(facts: Facts, { flaw, accept, ...question }: Question, context: ActionContext): Promise<Finding> {
  const { head, cards, iterations } = facts.board;
  const tries = facts.run.actions.slice(0, -1);
  const misses = tries.slice(tries.findLastIndex(({ finding }) => finding?.result !== 'invalid') + 1);
  const listed = cards.map(
    ({ id, title, work }) => `${id}: ${title} (${work.stage === 'agent' ? 'to do' : work.stage})`,
  );
  const sections = [
    ...question.sections,
    { heading: 'The tasks so far', text: listed.join('\n') },
    { heading: 'What was wrong with the last answer', text: misses.at(-1)?.finding?.summary ?? '' },
  ];
  const end = await holdSession(facts, { ...question, sections, from: head, base: head }, context);
  const session = `session ${iterations}${end.cost}`;
  const says = clip(end.words, 500) || undefined;
  try {
    const tasks = tasksIn(end.handoff[SIGNALS.tasks], facts);
    const problem = flaw?.(tasks);
    if (problem) throw new InputError(`${SIGNALS.tasks}: ${problem}`);
    return { ...(await accept(tasks, session)), says };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const cause = end.ending === 'finished' ? '' : `it ${end.says}, and `;
    const why = `the ${question.role} gave no usable answer (${session}): ${cause}${clip(error.message, 500)}`;
    if (misses.length + 1 >= MOST_TRIES) await facts.record(context, { type: 'board.stopped', why });
    return { ...bad('invalid', why), says };
  }
}

function tasksIn(text: string | undefined, { board }: Facts): Task[] {
  if (text === undefined) throw new InputError(`${SIGNALS.tasks} was not written`);
  const written = parseJson(text, SIGNALS.tasks);
  const stories = Object(written).userStories ?? written;
  if (!Array.isArray(stories)) throw new InputError(`${SIGNALS.tasks} must hold an array`);
  // Only Belay says that a task is done.
  const tasks = tasksOf(stories, (index) => `${SIGNALS.tasks}, task ${index + 1}`).map(
    ({ isDone: _, ...task }) => task,
  );
  checkTasks(
    tasks,
    SIGNALS.tasks,
    board.cards.map(({ id }) => id),
  );
  return tasks;
}

const named = (tasks: Task[]) =>
  `${count(tasks.length, 'task')}: ${some(
    tasks.map(({ id }) => id),
    10,
  )}`;

export const plan = loopAction(undefined, {
  effect: 'think',
  title: ({ board }) => `have the planner ${board.cards.length > 0 ? 'split a task' : 'write the backlog'}`,
  missing: (facts) =>
    facts.board.cards.length === 0 || facts.board.cards.some(awaitsSplit)
      ? capReached(facts)
      : ['nothing needs planning'],
  perform(facts, context) {
    const whole = facts.board.cards.find(awaitsSplit);
    const text = whole ? `${whole.id}: ${whole.title}\n\n${whole.text}\n\n${whole.work.setback?.why}` : '';
    const question: Question = {
      role: 'planner',
      handoff: {},
      sections: [{ heading: 'Plan only this task, which proved too large. Yours replace it', text }],
      flaw(tasks) {
        if (tasks.length < (whole ? 2 : 1)) return 'there are too few tasks';
        const own = new Set(tasks.map(({ id }) => id));
        const isOwn = ({ dependsOn }: Task) => dependsOn.every((id) => own.has(id));
        return tasks.every(isOwn) ? undefined : 'these tasks may depend only on each other';
      },
      async accept(tasks, session) {
        await facts.record(context, {
          type: 'board.added',
          by: whole ? 'split' : 'planner',
          tasks,
          instead: whole?.id,
        });
        return good(
          'planned',
          `the planner ${whole ? `split ${whole.id} into` : 'wrote'} ${named(tasks)} (${session})`,
        );
      },
    };
    return ask(facts, question, context);
  },
});

export const judge = loopAction('judge', {
  effect: 'think',
  title: () => 'have the judge read the whole change against the spec',
  missing: capReached,
  async perform(facts, context) {
    const { base, head, rounds } = facts.board;
    const diff = await (await facts.workshop()).drafts.diff(base, head, context.signal);
    const question: Question = {
      role: 'judge',
      handoff: { 'change.diff': diff },
      sections: [{ heading: 'The change', text: diff, keep: 'each-file' }],
      async accept(tasks, session) {
        if (tasks.length === 0) {
          await facts.record(context, { type: 'board.reached', milestone: 'judged', head });
          return good('accepted', `the judge finds the spec met by ${short(head)} (${session})`);
        }
        const why = `the judge still wants ${some(tasks.map(({ title }) => title))}, after ${MOST_REPAIRS} rounds`;
        const isOver = rounds.judge >= MOST_REPAIRS;
        await facts.record(
          context,
          isOver ? { type: 'board.stopped', why } : { type: 'board.added', by: 'judge', tasks },
        );
        return bad('wanting', isOver ? why : `the judge adds ${named(tasks)} (${session})`);
      },
    };
    return ask(facts, question, context);
  },
});
