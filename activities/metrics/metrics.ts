import type { Counts } from '../../domain/canary.ts';
import type { ActionContext } from '../../domain/context.ts';

export type Track = 'stable' | 'canary';

/** A running total. */
export interface Sample {
  track: Track;
  /** `requests`, `errors`, `latency`, or a custom metric's name, with ` total` after it if it has its own. */
  part: string;
  /** The process that counts it, and which of its series this is. */
  process: string;
  series: string;
  /** For latency: the bucket's upper bound. */
  le?: number;
  value: number;
}

export interface Metrics {
  /** `asked` is the query or command, for when there is no data. */
  read(context: ActionContext): Promise<{ samples: Sample[]; problem?: string; asked: string }>;
}

export type Increase = Pick<Sample, 'track' | 'part' | 'le' | 'value'>;

/** Turns running totals into what was added since the last reading, series by series. */
export class Counters {
  private readonly last = new Map<string, number>();
  private readonly processes = new Set<string>();

  increases(samples: Sample[]): Increase[] {
    const increases = samples.map(({ track, part, process, series, le, value }) => {
      const key = `${track} ${part} ${series}`;
      // A process seen for the first time may have counted for days. A new series of a known one began at zero.
      const before = this.last.get(key) ?? (this.processes.has(`${track} ${process}`) ? 0 : value);
      this.last.set(key, value);
      // A total that fell was reset by a restart.
      return { track, part, le, value: value < before ? value : value - before };
    });
    for (const { track, process } of samples) this.processes.add(`${track} ${process}`);
    return increases;
  }
}

export function totalOf(increases: Increase[], track: Track, part: string, le?: number): number {
  return increases.reduce(
    (sum, each) => sum + (each.track === track && each.part === part && each.le === le ? each.value : 0),
    0,
  );
}

export const countsOf = (total: number, bad: number): Counts => ({
  total: Math.max(total, bad),
  bad: Math.max(0, bad),
});
