import { MODEL_SCREEN } from '../../../domain/names.ts';
import { Screening } from '../../../policies/prompts.ts';
import type { ActionDef } from '../../gate/kind.ts';
import { ScreenInput } from '../../gate/screening.ts';
import { call, calling, type SubjectOf } from './call.ts';

/** A second model's opinion of one action. It sees the facts, and nothing of the agent's reasoning. */
export function screening<Facts>(subjectOf: SubjectOf<Facts>): Record<string, ActionDef<Facts>> {
  const screen: ActionDef<Facts, ScreenInput> = {
    ...calling('screen', subjectOf),
    input: ScreenInput,
    title: ({ title }) => `ask the screening model whether to ${title}`,
    async perform({ title, rules }, facts, { signal }) {
      const subject = subjectOf(facts);
      const sections = [
        { heading: 'The action', text: title },
        { heading: "The owner's worry", text: rules },
        ...(await subject.facts(signal)),
      ];
      return call(subject, { role: 'screen', sections, answer: Screening }, signal, ({ verdict, why }) => ({
        ok: verdict === 'allow',
        result: verdict,
        summary: `the screening model ${verdict === 'allow' ? 'allows it' : 'wants a person to decide'}`,
        says: why,
      }));
    },
  };
  return { [MODEL_SCREEN]: screen };
}
