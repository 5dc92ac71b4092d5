import type { Budget } from '../domain/config.ts';
import type { Spend } from '../domain/run.ts';
import { formatDuration } from '../domain/text.ts';

const AMOUNTS: Record<keyof Spend, (amount: number) => string> = {
  actions: (amount) => `${amount} actions`,
  time: formatDuration,
  tokens: (amount) => `${amount} tokens`,
  usd: (amount) => `$${amount.toFixed(2)}`,
};
// Sums of prices are not exact in binary.
const ROUNDING = 1e-9;

/** Which limit spending `more` would break, if any. */
export function overBudget(
  budget: Budget,
  spent: Record<keyof Budget, Spend>,
  more: Partial<Spend>,
): string | undefined {
  for (const period of ['run', 'day'] as const) {
    for (const measure of Object.keys(AMOUNTS) as (keyof Spend)[]) {
      const limit = budget[period][measure];
      const wanted = more[measure];
      // Written so that a cost that is not a number is over budget too.
      if (wanted !== undefined && !(spent[period][measure] + wanted <= limit + ROUNDING)) {
        // Time is counted once it has gone. The rest is reserved beforehand.
        const isSpent = measure === 'time' || spent[period][measure] >= limit;
        const state = isSpent ? 'is spent' : 'has too little left for the next step';
        return `the ${period}'s budget of ${AMOUNTS[measure](limit)} ${state} (budget.${period}.${measure})`;
      }
    }
  }
  return undefined;
}
