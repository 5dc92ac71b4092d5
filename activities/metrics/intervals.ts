import type { Comparison, Counts, Interval } from '../../domain/canary.ts';
import { Counters, countsOf, type Increase, type Sample, type Track, totalOf } from './metrics.ts';

/** Slow means slower than this share of the stable version's requests. */
const USUAL_SHARE = 0.95;
const ENOUGH_TO_CHOOSE = 100;
/** How long one track's silence may be a scrape that has not come yet. */
const PATIENCE_SECONDS = 130;

/** Makes intervals from readings. The two tracks are scraped at different moments, so one closes only when both have reported. */
export class Intervals {
  private readonly counters = new Counters();
  private pending: Increase[] = [];
  private undecidedLatency: Increase[] = [];
  private readonly lastStable = new Map<string, Counts>();
  private seconds = 0;
  private bound?: number;

  constructor(
    private readonly names: string[],
    private readonly slowerThan?: number,
  ) {}

  /** Notes where the counters stand, and counts none of it. */
  skip(samples: Sample[]): void {
    this.counters.increases(samples);
  }

  add(samples: Sample[], seconds: number): Interval | undefined {
    const increases = this.counters.increases(samples);
    this.pending = this.pending.concat(increases);
    this.seconds += seconds;
    // Stable reports last, so that it has seen the start of any outage that the canary has.
    const haveReported =
      totalOf(this.pending, 'canary', 'requests') > 0 && totalOf(increases, 'stable', 'requests') > 0;
    if (!haveReported && this.seconds < PATIENCE_SECONDS) return undefined;

    this.bound ??= this.chooseBound();
    const compare = (name: string): Comparison => {
      const [stable, earlier] = [this.counts(name, 'stable'), this.lastStable.get(name)];
      this.lastStable.set(name, stable);
      // The canary's scrape may then still cover the end of an outage that stable's has left behind.
      const wasFarWorse = earlier && earlier.bad >= 10 && earlier.bad * stable.total > 2 * stable.bad * earlier.total;
      return { stable: wasFarWorse && this.seconds > seconds ? earlier : stable, canary: this.counts(name, 'canary') };
    };
    const interval = {
      seconds: this.seconds,
      metrics: Object.fromEntries(this.names.map((name) => [name, compare(name)])),
    };
    this.pending = [];
    this.seconds = 0;
    return interval;
  }

  private counts(name: string, track: Track) {
    const total = (part: string, le?: number) => totalOf(this.pending, track, part, le);
    const has = (part: string, le?: number) =>
      this.pending.some((each) => each.track === track && each.part === part && each.le === le);
    if (name !== 'latency') return countsOf(total(has(`${name} total`) ? `${name} total` : 'requests'), total(name));
    // A version whose histogram lacks that bucket says nothing, which holds promotion up.
    const all = this.bound !== undefined && has(name, this.bound) ? total(name, Number.POSITIVE_INFINITY) : 0;
    return countsOf(all, all && all - total(name, this.bound));
  }

  private chooseBound(): number | undefined {
    const seen = [
      ...this.undecidedLatency,
      ...this.pending.filter(({ track, part }) => track === 'stable' && part === 'latency'),
    ];
    this.undecidedLatency = seen.filter(({ value }) => value > 0);
    const bounds = [...new Set(seen.map(({ le }) => le as number))].filter(Number.isFinite).sort((a, b) => a - b);
    const { slowerThan } = this;
    if (slowerThan) return bounds.findLast((bound) => bound <= slowerThan) ?? bounds[0];
    const within = (le: number) => totalOf(seen, 'stable', 'latency', le);
    const all = within(Number.POSITIVE_INFINITY);
    return all < ENOUGH_TO_CHOOSE
      ? undefined
      : (bounds.find((bound) => within(bound) >= USUAL_SHARE * all) ?? bounds.at(-1));
  }
}
