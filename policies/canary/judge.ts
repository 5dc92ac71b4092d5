import { z } from 'zod';
import { CanaryRules, type CanaryVerdict, type Comparison, type Interval } from '../../domain/canary.ts';
import type { Odds } from '../../domain/run-detail.ts';
import { formatDuration } from '../../domain/text.ts';
import { NOTHING, rateOf, sum } from './beta-binomial.ts';
import { Evidence } from './evidence.ts';

const Rules = z.object(CanaryRules);
export type Rules = z.infer<typeof Rules> & { custom?: Record<string, { times: number; rise: number }> };
export const DEFAULT_RULES: Rules = Rules.parse({});

export interface Judgement {
  /** `inconclusive` means not yet, until time runs out. */
  verdict: CanaryVerdict;
  why: string;
}

/** Promotion takes odds of this much against even the mildest bad release. */
const ODDS_TO_PROMOTE = 50;
/** And odds below this of any fault at all, however recent. */
const DOUBT_TO_PROMOTE = 0.03;
const SUSPICIOUS_ODDS = 0.3;
const CALM_ODDS = 0.1;
const FEWEST_FAILURES = 3;
const CEILING_ODDS = 10_000;
/** A blip shorter than this, however complete, is not over the ceiling. */
const CEILING_SECONDS = 10;
const SILENCE_SECONDS = 90;

const UNDER_CEILING = { logOdds: 0, seconds: 0, stable: NOTHING, canary: NOTHING };

const percent = (rate: number): string => `${Number((rate * 100).toPrecision(rate < 0.1 ? 2 : 3))}%`;
const whole = (count: number): string => Math.round(count).toLocaleString('en-US');
const VERBS: Record<string, string> = { errors: 'failed', latency: 'were slow' };

function compare(metric: string, { canary, stable }: Comparison): string {
  const verb = VERBS[metric] ?? `were bad by ${metric}`;
  return `${whole(canary.bad)} of ${whole(canary.total)} canary requests ${verb} (${percent(rateOf(canary))}), against ${percent(rateOf(stable))} of ${whole(stable.total)} on stable`;
}

/** Takes one interval after another, and may be asked at any time. */
export class Judge {
  readonly evidence = new Map<string, Evidence>();
  seconds = 0;
  /** For how many seconds something has looked wrong. */
  troubledFor = 0;
  /** Time in which the canary had traffic. A blind spell is no baking. */
  private baked = 0;
  private readonly silentFor = { stable: 0, canary: 0 };
  private overCeiling = UNDER_CEILING;
  private readonly oddsToRollBack: number;

  constructor(
    private readonly rules: Rules,
    metrics: string[],
  ) {
    for (const name of metrics) {
      const { times, rise } = rules.custom?.[name] ?? rules[name === 'latency' ? 'latency' : 'errors'];
      // A cold cache can slow every request for a while, but nothing healthy fails most of them.
      this.evidence.set(
        name,
        new Evidence({ times, rise, commonBurst: name === 'latency' ? 1 : Math.min(1, 24 * rise) }),
      );
    }
    // The metrics share the allowance, so that it holds over all of them together.
    this.oddsToRollBack = metrics.length / rules.falseRollbacks;
  }

  get bakedShare(): number {
    return (this.baked * 1000) / this.rules.bake;
  }

  /** For people to watch: the odds against the canary on its worst metric, between their two bounds. */
  get odds(): Odds {
    const against = Math.max(...[...this.evidence.values()].map((evidence) => evidence.against));
    return {
      against: Math.min(against, Number.MAX_VALUE),
      toPromote: DOUBT_TO_PROMOTE,
      toRollBack: this.oddsToRollBack,
    };
  }

  add({ seconds, metrics }: Interval): void {
    this.seconds += seconds;
    for (const [name, evidence] of this.evidence)
      evidence.add(metrics[name] ?? { stable: NOTHING, canary: NOTHING }, seconds);
    // Once troubled it takes more to be calm again, so that the weight does not flap.
    const limit = this.troubledFor > 0 ? CALM_ODDS : SUSPICIOUS_ODDS;
    const isTroubled = [...this.evidence.values()].some(({ against, inBurst }) => against > limit || inBurst > 0.5);
    this.troubledFor = isTroubled ? this.troubledFor + seconds : 0;
    const { errors } = metrics;
    for (const track of ['stable', 'canary'] as const)
      this.silentFor[track] = errors?.[track].total ? 0 : this.silentFor[track] + seconds;
    if (!errors || errors.stable.total + errors.canary.total === 0) return;
    if (!this.silentTrack()) this.baked += seconds;

    const { ceiling } = this.rules;
    const over = Math.min(2 * ceiling, (1 + ceiling) / 2);
    const { total, bad } = errors.canary;
    const { logOdds: before, stable, canary } = this.overCeiling;
    const logOdds = before + bad * Math.log(over / ceiling) + (total - bad) * Math.log((1 - over) / (1 - ceiling));
    // Only intervals that are themselves over it count towards its time.
    const span = this.overCeiling.seconds + (bad > ceiling * total ? seconds : 0);
    this.overCeiling =
      logOdds > 0
        ? { logOdds, seconds: span, stable: sum(stable, errors.stable), canary: sum(canary, errors.canary) }
        : UNDER_CEILING;
  }

  get verdict(): CanaryVerdict {
    if (this.culprit() || this.isOverCeiling()) return 'rollback';
    return this.bakedShare >= 1 && !this.silentTrack() && !this.holdout() ? 'promote' : 'inconclusive';
  }

  /** The verdict, in a sentence with its numbers. */
  explain(): Judgement {
    const { verdict } = this;
    const after = `after ${formatDuration(this.seconds * 1000)}`;
    const [culprit, evidence] = this.culprit() ?? [];
    if (culprit && evidence?.keepsBursting)
      return { verdict, why: `${after}, ${compare(culprit, evidence.whole)}, in bursts that keep coming` };
    if (culprit && evidence) {
      const odds = evidence.against > 1e6 ? 'over a million' : whole(evidence.against);
      return {
        verdict,
        why: `${after}, ${compare(culprit, evidence.lately)}; the odds are ${odds} to 1 against chance or a passing burst`,
      };
    }
    if (verdict === 'rollback')
      return {
        verdict,
        why: `${after}, ${compare('errors', this.overCeiling)}, which is over the ceiling of ${percent(this.rules.ceiling)}`,
      };
    const totals = [...this.evidence].map(([name, { whole }]) => compare(name, whole)).join('; ');
    return { verdict, why: `${after}, ${totals}${verdict === 'promote' ? '' : `; ${this.lacking()}`}` };
  }

  private culprit(): [string, Evidence] | undefined {
    const isLasting = ({ against, looksBadLately, lately }: Evidence) =>
      against >= this.oddsToRollBack && looksBadLately && lately.canary.bad >= FEWEST_FAILURES;
    return [...this.evidence].find(([, evidence]) => isLasting(evidence) || evidence.keepsBursting);
  }

  /** An outage that hits both versions is not the canary's doing. */
  private isOverCeiling(): boolean {
    const { logOdds, seconds, stable, canary } = this.overCeiling;
    const isSure = logOdds >= Math.log(CEILING_ODDS) && seconds >= CEILING_SECONDS;
    return isSure && rateOf(canary) > this.rules.ceiling && rateOf(canary) > 1.5 * rateOf(stable);
  }

  /** A version that has stopped serving has stopped failing too. */
  private silentTrack() {
    return (['canary', 'stable'] as const).find((track) => this.silentFor[track] >= SILENCE_SECONDS);
  }

  private isTooIllToTell(name: string, { whole }: Evidence): boolean {
    return name === 'errors' && rateOf(whole.canary) > this.rules.ceiling;
  }

  /** The first metric that stands in the way of promotion. */
  private holdout(): [string, Evidence] | undefined {
    return [...this.evidence].find(([name, evidence]) => {
      const { inFavour, against, inBurst, looksBadOverall, whole } = evidence;
      const isUnsettled = inFavour < ODDS_TO_PROMOTE || against > DOUBT_TO_PROMOTE || inBurst > 0.3;
      return isUnsettled || looksBadOverall || this.isTooIllToTell(name, evidence) || whole.stable.total === 0;
    });
  }

  private lacking(): string {
    const silent = this.silentTrack();
    if (silent) return `the ${silent} version has had no request for ${formatDuration(this.silentFor[silent] * 1000)}`;
    const [name = '', evidence] = this.holdout() ?? [];
    if (!evidence) return `it needs ${formatDuration(this.rules.bake - this.baked * 1000)} more to bake`;
    const { canary, stable } = evidence.whole;
    if (stable.total === 0 || canary.total === 0)
      return `there is no data on ${name} from the ${canary.total === 0 ? 'canary' : 'stable version'}`;
    if (canary.total >= 100 && (this.isTooIllToTell(name, evidence) || rateOf(stable) > 0.25))
      return 'both versions fail too often for one to be called better';
    if (canary.bad >= FEWEST_FAILURES && (evidence.inFavour >= ODDS_TO_PROMOTE || evidence.looksBadOverall)) {
      return `it looks worse on ${name}, though not steadily enough to be sure`;
    }

    // What one more request of a healthy canary is worth, on average.
    const good = Math.min(Math.max(rateOf(stable), 1e-9), 0.9);
    const bad = Math.min(good + evidence.margin(good), 0.999);
    const gain = good * Math.log(good / bad) + (1 - good) * Math.log((1 - good) / (1 - bad));
    const requests = Number((Math.log(ODDS_TO_PROMOTE / evidence.inFavour) / gain).toPrecision(2));
    return `it needs about ${whole(Math.max(1, requests))} more canary requests, or ${formatDuration((requests / canary.total) * this.seconds * 1000)} at this rate`;
  }
}

/** The default judge's verdict on a recording, and when it was reached. */
export function replay(
  rows: { at: number; interval: Interval }[],
  bake = DEFAULT_RULES.bake,
): Judgement & { seconds: number } {
  const judge = new Judge({ ...DEFAULT_RULES, bake }, ['errors']);
  let promotion: (Judgement & { seconds: number }) | undefined;
  for (const { at, interval } of rows) {
    judge.add(interval);
    const { verdict } = judge;
    if (verdict === 'promote') promotion ??= { ...judge.explain(), seconds: at };
    if (verdict !== 'rollback') continue;
    if (!promotion) return { ...judge.explain(), seconds: at };
    return { ...promotion, why: `${promotion.why}; but a longer bake would have rolled it back at second ${at}` };
  }
  return promotion ?? { ...judge.explain(), seconds: rows.at(-1)?.at ?? 0 };
}
