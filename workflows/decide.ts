import { CONFIDENT } from '../domain/names.ts';
import type { Decision, Reflection, Step } from '../domain/protocol.ts';

export function decide({ proposal, confidence }: Reflection, remaining: readonly Step[]): Decision {
  if (proposal === 'end') return { next: 'end', why: 'going on is not safe' };
  if (proposal === 'replan') return { next: 'replan', why: 'the plan no longer fits what was seen' };
  if (remaining.length === 0) return { next: 'end', why: 'the plan is complete' };
  if (confidence < CONFIDENT) return { next: 'ask', why: 'too unsure to take the next step alone' };
  return { next: 'continue', why: 'the plan holds' };
}
