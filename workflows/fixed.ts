import type { FixedTask } from '../domain/protocol.ts';
import type { Reasoner } from './reasoner.ts';

export const fixedReasoner: Reasoner<FixedTask> = {
  plan: async ({ task, history }) => task.steps.slice(history.length),
  async reflect({ history }, { expects }) {
    const isAsExpected = history.at(-1)?.observation.ok;
    const understanding = isAsExpected ? `As expected: ${expects}.` : `It is not true that ${expects}.`;
    return { understanding, confidence: 1, doubts: [], proposal: isAsExpected ? 'continue' : 'end' };
  },
};
