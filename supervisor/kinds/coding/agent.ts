import type { SessionEnd } from '../../../activities/coding/workshop.ts';
import { clip, short } from '../../../domain/text.ts';
import { SIGNALS, STEP_PROMPTS } from '../../../policies/coding-prompts.ts';
import type { Section } from '../../../policies/prompts.ts';
import { bad, type Facts, good } from './facts.ts';
import { capReached, holdSession } from './session.ts';
import { advance, atStage, fail, stepOf, update } from './work.ts';

const MOST_DIFF_SHOWN = 4000;

async function sectionsFor(facts: Facts): Promise<Section[]> {
  const { id, title, text, work } = facts.card;
  const { name, prompt = STEP_PROMPTS[name] ?? '' } = stepOf(facts);
  const log = work.setback?.log ? await (await facts.workshop()).logOf(work.setback.log) : '';
  const contested = facts.contested.map(({ evidence, paths = [] }) => `${paths.join(', ')} (${evidence})`);
  const handed = Object.entries(work.handoff).map(([file, content]) => `--- ${file}\n${content}`);
  return [
    { heading: 'The task', text: `${id}: ${title}\n\n${text}` },
    { heading: 'Your step', text: `${name}: ${prompt}` },
    { heading: 'Why the work in the checkout is not done yet. Repair this', text: work.setback?.why ?? '' },
    { heading: 'The log of that failure', text: log, keep: 'end' },
    { heading: 'What a person has answered', text: work.answers.join('\n\n') },
    { heading: 'Files that other workers are in trouble with. Keep away if you can', text: contested.join('\n') },
    { heading: 'Files handed to you', text: handed.join('\n') },
  ];
}

/** An agent that changes nothing and ends on a question has asked it, whether or not it wrote the file. */
const questionIn = ({ handoff, words }: SessionEnd, isIdle: boolean): string | undefined =>
  handoff[SIGNALS.question]?.trim() || (isIdle && /\?[\s*_"')]*$/.test(words) ? words : undefined);

export const runAgent = atStage('agent', {
  effect: 'think',
  title: (task, step, { card }) =>
    `have the coding agent ${card.work.setback ? 'repair' : 'work on'} ${task} (${step})`,
  missing: capReached,
  async perform(facts, context) {
    const { id, addedBy, work } = facts.card;
    const iteration = facts.board.iterations;
    const { base = facts.board.head, draft: from = base } = work;
    const briefing = { role: 'worker', step: stepOf(facts).name, from, base, handoff: work.handoff } as const;
    const end = await holdSession(facts, { ...briefing, sections: await sectionsFor(facts) }, context);
    const { draft } = end;
    const { drafts, redact } = await facts.workshop();
    const diff = redact(await drafts.diff(base, draft, context.signal));
    context.log(`\nThe draft of ${id}:\n${diff}\n`);

    const { [SIGNALS.question]: _, [SIGNALS.tooLarge]: tooLarge, ...handoff } = end.handoff;
    const left = { base, draft, handoff, diff: clip(diff, MOST_DIFF_SHOWN) };
    const told = { says: clip(end.words, 500) || undefined };
    const session = `session ${iteration}${end.cost}`;
    const question = questionIn(end, diff === '');
    if (question) {
      await update(facts, context, { ...left, stage: 'question', question: clip(question, 2000) });
      return { ...bad('question', `the agent asks a question about ${id} (${session})`), ...told };
    }
    const outgrown = tooLarge !== undefined ? `the agent finds it too large: ${clip(tooLarge, 1000)}` : undefined;
    const why = outgrown ?? (end.ending === 'finished' ? undefined : `the coding agent ${end.says}`);
    if (why && (outgrown || end.ending === 'timed-out') && addedBy !== 'split') {
      await update(facts, context, { stage: 'too-large', setback: { why } });
      return { ...bad('too-large', `${id} is too large for one session (${session})`), ...told };
    }
    if (why) return { ...(await fail(facts, context, { result: end.ending, why }, left)), ...told };
    await advance(facts, context, { ...left, setback: undefined });
    const result = diff === '' ? 'changed nothing' : `left the draft ${short(draft)}`;
    return { ...good('finished', `the agent ${result} (${session})`), ...told };
  },
});
