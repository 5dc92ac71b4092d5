import type { Merit } from '../domain/events.ts';
import type { Outcome, Run } from '../domain/run.ts';
import type { RunView } from '../domain/views.ts';

const SUCCESSES = ['released', 'observed'];

/** What an ended run earns, and whether people are to review it. `earlier` are the runs of the same commit. */
export function meritOf(
  run: Run,
  { status, record }: Outcome & { record: Merit },
  earlier: RunView[],
): { record: Merit; review?: 'routine' | 'hard' } {
  const isRepeat = earlier.some((each) => SUCCESSES.includes(each.status));
  const isUnearned = record !== 'reset' && (isRepeat || run.stamped);
  // At hitl a person saw each action already, and what a person stopped was not the agent's decision.
  const wasAlone = status === 'observed' || (run.level ?? 'hitl') !== 'hitl';
  const isOwnDecision = status !== 'superseded' && !['halted', 'rejected'].includes(run.closing?.cause ?? '');
  const isRoutine = record !== 'keep' && run.actions.every(({ finding }) => finding?.ok);
  return {
    record: isUnearned ? 'keep' : record,
    review: wasAlone && isOwnDecision && !run.parent ? (isRoutine ? 'routine' : 'hard') : undefined,
  };
}
