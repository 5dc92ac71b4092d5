// The reasoner's calls. What a model says is a claim: it can make the gate stricter, and never the reverse.
import { z } from 'zod';
import { CONFIDENT, MODEL_PLAN, MODEL_REFLECT, MODEL_SCREEN } from '../../../domain/names.ts';
import type { Reason, Run } from '../../../domain/run.ts';
import { clip } from '../../../domain/text.ts';
import { pause } from '../../../domain/waiting.ts';
import { Advice } from '../../../policies/prompts.ts';
import type { ActionDef } from '../../gate/kind.ts';
import { call, calling, modelIn, type SubjectOf } from './call.ts';

/** The pause before a second try, as a part of the model's timeout: 2 s of a minute. */
const BACK_OFF = 1 / 30;

const latestThought = ({ actions }: Run) => actions.findLast(({ finding }) => finding?.thought)?.finding?.thought;

const reason = <Facts>(role: 'plan' | 'reflect', subjectOf: SubjectOf<Facts>): ActionDef<Facts> => ({
  ...calling(role, subjectOf),
  input: z.strictObject({}),
  title: () => `ask the model to ${role}`,
  async perform(_, facts, { signal }) {
    const subject = subjectOf(facts);
    const { run, actionOf } = subject;
    const model = modelIn(subject, role);
    const previous = run.actions.findLast(({ action, finding }) => finding && action.name !== MODEL_SCREEN);
    if (model && previous?.finding?.result === 'no-answer') await pause(model.timeout * BACK_OFF, signal);
    const sections = [
      ...(await subject.facts(signal)),
      ...(await subject.workings(signal)),
      { heading: 'What you said last', text: JSON.stringify(latestThought(run)) ?? '' },
    ];
    return call(subject, { role, sections, answer: Advice }, signal, ({ steps, ...advice }) => ({
      ok: true,
      result: 'answered',
      // Always the same, so that new words cannot hide a loop.
      summary: `${model?.model} answered`,
      thought: {
        ...advice,
        steps: steps.map(({ action, argument, expects }) => ({ action: actionOf(action, argument), expects })),
      },
    }));
  },
});

export const reasoning = <Facts>(subjectOf: SubjectOf<Facts>): Record<string, ActionDef<Facts>> => ({
  [MODEL_PLAN]: reason('plan', subjectOf),
  [MODEL_REFLECT]: reason('reflect', subjectOf),
});

/** Read from the ledger, so that neither a restart nor an outage can lose a doubt. */
export function doubtsOf(run: Run): Reason[] {
  const thought = latestThought(run);
  if (!thought || thought.confidence >= CONFIDENT) return [];
  const words = clip(thought.doubts[0] ?? thought.understanding, 300);
  return [{ rule: 'model-unsure', why: `the model is not confident, and claims: ${JSON.stringify(words)}` }];
}
