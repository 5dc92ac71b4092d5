// What ends a run that will not end by itself: budgets and loops.
import type { ActionRecord, Run, Spend } from '../../domain/run.ts';
import { actionKey, type State, serviceState, spentToday } from '../../domain/state.ts';
import { overBudget } from '../../policies/budget.ts';
import { findLoop, type Move } from '../../policies/loops.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Terms } from './kind.ts';

/** Why the run may not take one more action at that cost, if it may not. */
export const exhausted = (terms: Terms, draft: Draft, run: Run, cost?: Partial<Spend>): string | undefined =>
  budgetSpent(terms, draft, run, draft.now, { actions: 1, ...cost }) ?? findLoop(movesOf(run.actions));

export function budgetSpent(
  terms: Terms,
  state: State,
  run: Run,
  now: number,
  more: Partial<Spend>,
): string | undefined {
  const spent = { run: run.spent, day: spentToday(serviceState(state, run.service), now) };
  const { budget } = terms.limits(run.service);
  const limits = { ...budget, run: { ...budget.run, ...run.budget } };
  return overBudget(limits, spent, { ...more, time: now - (run.clockAt ?? now) });
}

/** A change that succeeds is progress, however like the last one it sounds. What follows an interruption is a fresh start. */
const movesOf = (records: ActionRecord[]): Move[] =>
  records
    .slice(records.findLastIndex(({ finding }) => finding?.result === 'interrupted') + 1)
    .flatMap(({ step, action, effect, finding }): Move[] => {
      const progress = effect === 'change' && finding?.ok ? actionKey(action) : '';
      return step === undefined || !finding
        ? []
        : [[actionKey(action), `${finding.result} ${finding.summary} ${progress}`]];
    });
