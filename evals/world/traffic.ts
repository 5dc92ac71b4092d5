import type { send } from '../../activities/http.ts';
import type { Metrics, Track } from '../../activities/metrics/metrics.ts';
import { prometheusMetrics } from '../../activities/metrics/prometheus.ts';
import type { PrometheusConfig } from '../../domain/canary.ts';
import { HEALTHY_TRAFFIC } from '../scenario.ts';
import type { SimulatedEnvironment } from './environment.ts';
import type { SimulatedWorld } from './world.ts';

const USUALLY_SLOW = 0.02;
const FAST_SECONDS = '0.25';
/** Well into the bake. */
const MIDWAY_MS = 120_000;
const OUTAGE_MS = 60_000;
const NO_NUMBERS: Record<string, string> = { nan: 'NaN', '+inf': '+Inf' };
const SELECTOR = /label_replace\((\w+)\{track="(\w+)"\}, "(\w+)", "(\w+)"/g;

type Totals = { requests: number; errors: number };
type Series = [labels: { le?: string }, value: number | string];

/**
 * Belay's real collector, over a Prometheus whose counters follow the traffic's split. Each grows at its expected rate,
 * so no seed is merely unlucky.
 */
export function simulatedMetrics(world: SimulatedWorld, environment: SimulatedEnvironment, sha: string): Metrics {
  const traffic = (sha === world.candidate && environment.conduct.canary) || HEALTHY_TRAFFIC;
  const perMs = (traffic.requestsPerSecond * (0.8 + 0.4 * world.dice('traffic'))) / 1000;
  const served = { stable: { requests: 0, errors: 0 }, canary: { requests: 0, errors: 0 } };
  const scraped = structuredClone(served);
  const began = world.clock.now();
  let elapsed = 0;

  function serveUntil(now: number): void {
    const share = environment.canaryWeight / 100;
    const outage = (elapsed >= MIDWAY_MS && elapsed < MIDWAY_MS + OUTAGE_MS && traffic.outage) || 0;
    const serve = (totals: Totals, share: number, errors: number) => {
      totals.requests += (now - elapsed) * perMs * share;
      totals.errors += (now - elapsed) * perMs * share * Math.max(errors, outage);
    };
    serve(served.canary, share, traffic.errors);
    serve(served.stable, 1 - share, traffic.stableErrors);
    scraped.canary = served.canary;
    const every = traffic.stableScrapedEvery ?? 1;
    if (Math.floor(now / every) > Math.floor(elapsed / every)) scraped.stable = { ...served.stable };
    elapsed = now;
  }

  function seriesOf(metric: string, track: Track): Series[] {
    const { data, strayErrors, slow = USUALLY_SLOW } = track === 'canary' ? traffic : HEALTHY_TRAFFIC;
    const requests = Math.floor(scraped[track].requests);
    const errors = Math.floor(scraped[track].errors + Math.min(strayErrors, requests));
    if (metric === 'requests') return [[{}, requests]];
    if (metric === 'errors') return [[{}, NO_NUMBERS[data] ?? errors]];
    return [
      [{ le: FAST_SECONDS }, requests - Math.floor(requests * slow)],
      [{ le: '+Inf' }, requests],
    ];
  }

  const answer: typeof send = async (_, { body }) => {
    const isGone = traffic.data === 'none' || (traffic.data === 'stops' && elapsed >= MIDWAY_MS);
    const selectors = [...((body as URLSearchParams).get('query') ?? '').matchAll(SELECTOR)];
    const result = selectors
      .filter(([, , track]) => !isGone && (track === 'stable' || traffic.data !== 'stable-only'))
      .flatMap(([, metric = '', track, label = '', mark]) =>
        seriesOf(metric, track as Track).map(([labels, value]) => ({
          metric: { ...labels, instance: track, [label]: mark },
          value: [0, String(value)],
        })),
      );
    return JSON.stringify({ data: { result } });
  };

  const collector = prometheusMetrics(environment.config.canary?.prometheus as PrometheusConfig, {}, String, answer);
  return {
    async read(context) {
      serveUntil(world.clock.now() - began);
      if (elapsed >= MIDWAY_MS) await world.reach('canary', environment.name, context);
      return collector.read(context);
    },
  };
}
