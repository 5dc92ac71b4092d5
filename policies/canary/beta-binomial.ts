import type { Counts } from '../../domain/canary.ts';

/** A rate that is not known exactly. */
export interface Belief {
  mean: number;
  variance: number;
}

/** Stirling's series, without its constant, which cancels in every ratio taken here. */
function logGamma(value: number): number {
  let x = value;
  let shift = 1;
  while (x < 6) shift *= x++;
  return (x - 0.5) * Math.log(x) - x + 1 / (12 * x) - 1 / (360 * x ** 3) - Math.log(shift);
}

/** The log-chance of these counts, but for a term that is the same for every belief. */
export function logChance({ total, bad }: Counts, { mean, variance }: Belief): number {
  if (total === 0) return 0;
  const weight = weightOf({ mean, variance });
  const [a, b] = [mean * weight, (1 - mean) * weight];
  const ofBad = bad === 0 ? 0 : logGamma(bad + a) - logGamma(a);
  return ofBad + logGamma(total - bad + b) - logGamma(b) - logGamma(total + weight) + logGamma(weight);
}

/** How many requests the belief is worth. */
const weightOf = ({ mean, variance }: Belief): number => Math.max(2, (mean * (1 - mean)) / variance - 1);

export function beliefFrom({ total, bad }: Counts): Belief {
  const mean = Math.min(Math.max(bad / total, 1e-9), 1 - 1e-6);
  return { mean, variance: (mean * (1 - mean)) / (total + 1) };
}

export function updated(belief: Belief, { total, bad }: Counts): Belief {
  const weight = weightOf(belief);
  return beliefFrom({ total: weight + total, bad: belief.mean * weight + bad });
}

export const sum = (a: Counts, b: Counts, keep = 1, take = 1): Counts => ({
  total: a.total * keep + b.total * take,
  bad: a.bad * keep + b.bad * take,
});

export const NOTHING: Counts = { total: 0, bad: 0 };

export const rateOf = ({ total, bad }: Counts): number => (total > 0 ? bad / total : 0);
