import type { Judge } from './judge.ts';

/** With fewer canary requests a second than this, a step would take too long to tell anything. */
const USEFUL_RATE = 0.2;
/** Any burst is over by then, so what is lacking is requests. */
const WAIT_OUT_SECONDS = 180;

/**
 * The share of traffic, in percent, that the canary should have now. It starts at the smallest useful step, climbs as
 * it bakes with nothing against it, and drops back when anything looks wrong: then it is time that tells a burst from
 * a fault, and more traffic would only hurt more people.
 */
export function weightFor(steps: number[], judge: Judge): number {
  const { stable, canary } = judge.evidence.get('errors')?.whole ?? {};
  const rate =
    judge.seconds > 0 ? ((stable?.total ?? 0) + (canary?.total ?? 0)) / judge.seconds : Number.POSITIVE_INFINITY;
  const useful = steps.filter((step, index) => (step / 100) * rate >= USEFUL_RATE || index === steps.length - 1);
  const step = judge.troubledFor > 0 ? judge.troubledFor / WAIT_OUT_SECONDS : judge.bakedShare * useful.length;
  return useful[Math.min(useful.length - 1, Math.floor(step))] as number;
}
