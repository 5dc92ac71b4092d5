// One metric's evidence: how much better "the release is bad" explains all that was seen than "it is good".
// Both are complete accounts of the data, so their ratio is a martingale for a good release, and however often it is
// looked at, it reaches 1/α with a chance of at most α.
import type { Comparison, Counts } from '../../domain/canary.ts';
import { Baseline, type Expectation } from './baseline.ts';
import { logChance, NOTHING, rateOf, sum } from './beta-binomial.ts';

export interface Concern {
  times: number;
  rise: number;
  /** Bursts up to this size are common. Greater ones are rarer and shorter. */
  commonBurst: number;
}

export const MODEL = {
  /** A good release may be worse by these shares of what would make it bad. */
  good: [
    { share: 0, prior: 0.88 },
    { share: 0.3, prior: 0.08 },
    { share: 0.6, prior: 0.04 },
  ],
  /** It may also start cold, and have bursts of its own. */
  coldStart: 0.4,
  burstEverySeconds: 700,
  burstSeconds: 30,
  /** A burst passes through stages, which makes a very long one very unlikely. A cold start has some more before them. */
  stages: 4,
  coldStages: 3,
  /** The chance that it does not end outright, but dies down to the next smaller size. */
  fades: 0.25,
  /** Even the greatest bursts do happen. */
  rarest: 0.01,
  /** A bad release is so from the start, or from some later moment. */
  fromTheStart: 0.5,
  laterWithinSeconds: 600,
  /** Assurance is capped, so that it has to be kept up and cannot rest on the first minutes. */
  surest: 1e-4,
  /** How far an excess varies between intervals, as a share of itself. */
  wobble: 0.3,
};

const RECURRING = { times: 7, everySeconds: 150 };

/** Excesses over the stable version, evenly spaced in log-odds from 0.7% to 99%. */
const SIZES = Array.from({ length: 13 }, (_, index) => 1 / (1 + Math.exp(5 - 0.8 * index)));

/** What a good release of one level may be doing now: nothing, or a burst of some size at some stage. */
interface Account {
  quiet: number;
  bursts: Float64Array[];
}

export class Evidence {
  /** Everything so far. */
  whole: Comparison = { stable: NOTHING, canary: NOTHING };
  /** Since a fault last looked unlikely. */
  lately: Comparison = this.whole;
  /** The same, without the intervals that were in a burst. */
  private steady = this.whole;
  private wasInBurst = false;
  private episodes = 0;
  private readonly baseline = new Baseline();
  private readonly bursts: { weight: number; seconds: number }[];
  private readonly good: Account[] = MODEL.good.map(({ prior }) => ({
    quiet: prior,
    bursts: SIZES.map(() => new Float64Array(MODEL.coldStages + MODEL.stages)),
  }));
  /** The odds of a fault that is only just bad, and of one of each size. */
  private readonly bad = new Float64Array(SIZES.length + 1);
  /** The mildest fault, there from the start: the one that promotion has to rule out. */
  private mildest = 1;
  private elapsed = 0;

  constructor(private readonly concern: Concern) {
    const ease = SIZES.map((size) => Math.min(1, concern.commonBurst / size));
    const weightOf = (each: number) => Math.max(each ** 3, MODEL.rarest);
    const whole = ease.reduce((sum, each) => sum + weightOf(each), 0);
    this.bursts = ease.map((each) => ({ weight: weightOf(each) / whole, seconds: MODEL.burstSeconds * each }));
  }

  /** The odds that it is bad. The good accounts always add up to one. */
  get against(): number {
    return this.bad.reduce((a, b) => a + b);
  }

  /** If it is good, the chance that it is in a burst right now. */
  get inBurst(): number {
    return 1 - this.good.reduce((sum, { quiet }) => sum + quiet, 0);
  }

  /** The odds that it is good rather than only just bad. */
  get inFavour(): number {
    return 1 / this.mildest;
  }

  /** One or two bursts are forgiven. */
  get looksBadOverall(): boolean {
    return this.isBad(this.steady) || (this.episodes >= 3 && this.isBad(this.whole));
  }

  get looksBadLately(): boolean {
    return this.isBad(this.lately);
  }

  /** Bursts that keep coming are a fault too. */
  get keepsBursting(): boolean {
    return this.episodes >= Math.max(RECURRING.times, this.elapsed / RECURRING.everySeconds) && this.isBad(this.whole);
  }

  private isBad({ stable, canary }: Comparison): boolean {
    return rateOf(canary) >= rateOf(stable) + this.margin(rateOf(stable));
  }

  /** The least excess that makes a release bad. */
  margin(stableRate: number): number {
    return Math.max((this.concern.times - 1) * stableRate, this.concern.rise);
  }

  add({ stable, canary }: Comparison, seconds: number): void {
    const wasCalm = this.against < 1;
    const expected = this.baseline.expect(stable, seconds);
    // An incident does not raise the bar: what makes a release bad is measured from calm times.
    const margin = this.margin((expected[0] as Expectation).mean);
    const chances = relativeChances(canary, expected, [
      ...SIZES,
      1.1 * margin,
      ...MODEL.good.map(({ share }) => share * margin),
    ]);
    const ofMildest = chances[SIZES.length] as number;
    const ofLevels = chances.slice(SIZES.length + 1);
    // Trouble that begins or ends inside an interval shows as any smaller size.
    let below = ofLevels[0] as number;
    const partly = SIZES.map((_, index) => {
      below = 0.4 * below + 0.6 * (chances[index] as number);
      return below;
    });

    const mass = this.good.reduce(
      (sum, account, level) => sum + this.advance(account, seconds, ofLevels[level] as number, chances, partly),
      0,
    );
    for (const account of this.good) {
      account.quiet /= mass;
      for (const stages of account.bursts)
        for (let stage = 0; stage < stages.length; stage++) stages[stage] = (stages[stage] as number) / mass;
    }

    const isFirst = this.elapsed === 0;
    // Time without a request is no evidence of anything.
    const onset = isFirst
      ? MODEL.fromTheStart
      : canary.total === 0
        ? 0
        : (1 - MODEL.fromTheStart) * (onsetBy(this.elapsed + seconds) - onsetBy(this.elapsed));
    for (const [index, odds] of this.bad.entries()) {
      const isBadEnough = (SIZES[index] ?? 1) > 1.1 * margin;
      const chance = isBadEnough ? (chances[index] as number) : ofMildest;
      const onArrival = isBadEnough && !isFirst ? (partly[index] ?? chance) : chance;
      this.bad[index] = Math.min(1e100, (odds * chance + (onset / this.bad.length) * onArrival) / mass);
    }
    // A bad release has bursts too, so an interval that a burst explains is no reason to promote.
    this.mildest = Math.min(1e100, Math.max(MODEL.surest, this.mildest * Math.max(ofMildest / mass, this.inBurst)));

    this.elapsed += seconds;
    const plus = (before: Comparison) => ({ stable: sum(before.stable, stable), canary: sum(before.canary, canary) });
    this.whole = plus(this.whole);
    const isInBurst = this.inBurst > (this.wasInBurst ? 0.2 : 0.9);
    if (!isInBurst) this.steady = plus(this.steady);
    if (isInBurst && !this.wasInBurst) this.episodes++;
    this.wasInBurst = isInBurst;
    this.lately = wasCalm && this.against < 1 ? { stable, canary } : plus(this.lately);
  }

  /** Takes one account of a good release through an interval, and returns how well it fitted. */
  private advance(account: Account, seconds: number, ifQuiet: number, ifBurst: number[], ifPartly: number[]): number {
    const starts = -Math.expm1(-seconds / MODEL.burstEverySeconds);
    const cold = this.elapsed === 0 ? account.quiet * MODEL.coldStart : 0;
    const starting = account.quiet * starts;
    let quiet = (account.quiet - starting - cold * (1 - starts)) * ifQuiet;
    let bursting = 0;
    for (const [size, stages] of account.bursts.entries()) {
      const { weight, seconds: lasts } = this.bursts[size] as Evidence['bursts'][number];
      const pace = (seconds * MODEL.stages) / lasts;
      stages[0] = (stages[0] as number) + cold * weight * (1 - starts);
      const before = stages.reduce((a, b) => a + b);
      let after = 0;
      for (let stage = stages.length - 1; stage >= 0; stage--) {
        let arrives = 0;
        for (let steps = 0, chance = Math.exp(-pace); steps <= stage; chance *= pace / ++steps)
          arrives += (stages[stage - steps] as number) * chance;
        after += arrives;
        stages[stage] = arrives * (ifBurst[size] as number);
      }
      stages[MODEL.coldStages] = (stages[MODEL.coldStages] as number) + starting * weight * (ifPartly[size] as number);
      const ending = Math.max(0, before - after);
      const smaller = account.bursts[size - 1];
      const fading = smaller ? ending * MODEL.fades * (ifPartly[size] as number) : 0;
      if (smaller) smaller[MODEL.coldStages] = (smaller[MODEL.coldStages] as number) + fading;
      quiet += ending * (smaller ? 1 - MODEL.fades : 1) * (0.8 * (ifPartly[size] as number) + 0.2 * ifQuiet);
      bursting += fading + stages.reduce((a, b) => a + b);
    }
    account.quiet = quiet;
    return quiet + bursting;
  }
}

const onsetBy = (seconds: number): number => seconds / (seconds + MODEL.laterWithinSeconds);

/** For each excess over the baseline, the chance of the canary's counts, scaled so that the best is about one. */
function relativeChances(canary: Counts, expected: Expectation[], excesses: number[]): number[] {
  const fits = expected.map(({ mean, variance, weight }) =>
    excesses.map((excess) => {
      const rate = Math.min(mean + excess * (1 - mean), 0.995);
      const spread = variance + (MODEL.wobble * Math.min(excess, 1) * (1 - rate)) ** 2 + (0.1 * mean * (1 - rate)) ** 2;
      return Math.log(weight) + logChance(canary, { mean: rate, variance: spread });
    }),
  );
  const best = Math.max(...fits.flat());
  return excesses.map((_, index) =>
    fits.reduce((chance, fit) => chance + Math.exp((fit[index] as number) - best), 1e-60),
  );
}
