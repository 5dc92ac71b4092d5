import { z } from 'zod';
import type { PrometheusConfig } from '../../domain/canary.ts';
import { messageOf } from '../../domain/errors.ts';
import { send } from '../http.ts';
import type { Metrics, Sample, Track } from './metrics.ts';

const Answer = z.object({
  warnings: z.array(z.string()).optional(),
  data: z.object({
    result: z.array(z.object({ metric: z.record(z.string(), z.string()), value: z.tuple([z.number(), z.string()]) })),
  }),
});

/**
 * Reads raw counters and leaves the subtracting to Belay. `increase()` would extrapolate, recount overlapping windows
 * and miss a new series' first errors. It is all one query, so that every part is from the same instant.
 */
export function prometheusMetrics(
  config: PrometheusConfig,
  custom: Record<string, { bad?: string; total?: string }>,
  redact: (text: string) => string,
  ask = send,
): Metrics {
  const { url, token, requests, errors, latency } = config;
  const parts = [
    ...Object.entries({ requests, errors, latency }),
    ...Object.entries(custom).flatMap(([name, { bad, total }]) => [
      [name, bad],
      [`${name} total`, total],
    ]),
  ].filter((part): part is [string, string] => part[1] !== undefined);
  const selectors = (['stable', 'canary'] as const).flatMap((track) =>
    parts.map(([part, selector]) => ({ track, part, selector: selector.replaceAll('{track}', config[track]) })),
  );
  const query = selectors
    .map(({ selector }, index) => `label_replace(${selector}, "belay_part", "${index}", "", "")`)
    .join(' or ');
  const asked = selectors
    .filter(({ track }) => track === 'canary')
    .map(({ selector }) => selector)
    .join(', ');

  return {
    async read({ signal }) {
      try {
        const request = {
          method: 'POST',
          body: new URLSearchParams({ query }),
          headers: token ? { authorization: `Bearer ${token}` } : undefined,
        };
        const { data, warnings } = Answer.parse(
          JSON.parse(await ask(`${url.replace(/\/+$/, '')}/api/v1/query`, request, signal)),
        );
        if (warnings?.length) throw new Error(`the answer may be partial: ${warnings[0]}`);
        const samples = data.result.map(({ metric: { belay_part: index, ...labels }, value }): Sample => {
          const { track, part } = selectors[Number(index)] as { track: Track; part: string };
          const le = part === 'latency' ? Number(labels.le?.replace('Inf', 'Infinity')) : undefined;
          return {
            track,
            part,
            le,
            process: `${labels.job} ${labels.instance}`,
            series: JSON.stringify(labels),
            value: Number(value[1]),
          };
        });
        if (samples.some(({ value }) => !(value >= 0)))
          throw new Error('a value is NaN, infinite or negative, so it is not a counter');
        return { samples, asked };
      } catch (error) {
        signal.throwIfAborted();
        return {
          samples: [],
          asked,
          problem: `Prometheus: ${redact(error instanceof z.ZodError ? 'the answer is not a list of counters' : messageOf(error))}`,
        };
      }
    },
  };
}
