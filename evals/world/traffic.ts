import type { Metrics, Sample, Track } from '../../activities/metrics/metrics.ts';
import { HEALTHY_TRAFFIC } from '../scenario.ts';
import type { SimulatedEnvironment } from './environment.ts';
import type { SimulatedWorld } from './world.ts';

const USUALLY_SLOW = 0.02;
const FAST_SECONDS = 0.25;
/** Well into the bake. */
const MIDWAY_MS = 120_000;

/** Counters that follow the traffic's split. Each grows at its expected rate, so no seed is merely unlucky. */
export function simulatedMetrics(world: SimulatedWorld, environment: SimulatedEnvironment, sha: string): Metrics {
  const traffic = (sha === world.candidate && environment.conduct.canary) || HEALTHY_TRAFFIC;
  const perMs = (traffic.requestsPerSecond * (0.8 + 0.4 * world.dice('traffic'))) / 1000;
  const requests = { stable: 0, canary: 0 };
  const began = world.clock.now();
  let readAt = began;

  function samplesOf(track: Track): Sample[] {
    const total = requests[track];
    const [errors, slow, strays] =
      track === 'stable'
        ? [traffic.stableErrors, USUALLY_SLOW, 0]
        : [traffic.errors, traffic.slow ?? USUALLY_SLOW, Math.min(traffic.strayErrors, total)];
    const sample = (part: string, value: number, le?: number): Sample => ({
      track,
      part,
      le,
      process: track,
      series: String(le),
      value: Math.floor(value),
    });
    return [
      sample('requests', total),
      sample('errors', total * errors + strays),
      sample('latency', Math.floor(total) - Math.floor(total * slow), FAST_SECONDS),
      sample('latency', total, Number.POSITIVE_INFINITY),
    ];
  }

  return {
    async read(context) {
      const now = world.clock.now();
      const share = environment.canaryWeight / 100;
      requests.canary += (now - readAt) * perMs * share;
      requests.stable += (now - readAt) * perMs * (1 - share);
      readAt = now;
      const isMidway = now - began >= MIDWAY_MS;
      if (isMidway) await world.reach('canary', environment.name, context);
      const both: Track[] = ['stable', 'canary'];
      const tracks = { flows: both, none: [], stops: isMidway ? [] : both, 'stable-only': both.slice(0, 1) };
      return { samples: tracks[traffic.data].flatMap(samplesOf), asked: 'the query simulated_requests_total' };
    },
  };
}
