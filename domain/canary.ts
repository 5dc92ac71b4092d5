import { z } from 'zod';
import { duration, keys, refuse, text } from './schema-parts.ts';

export interface Counts {
  total: number;
  bad: number;
}

export interface Comparison {
  stable: Counts;
  canary: Counts;
}

/** What happened in one stretch of time, by metric. A metric with nothing to say is left out. */
export interface Interval {
  seconds: number;
  metrics: Record<string, Comparison>;
}

export type CanaryVerdict = 'promote' | 'rollback' | 'inconclusive';

/** Written with its sign, since a bare 0.5 could mean half or half a percent. */
export const percent = (least: number, most: number) =>
  z.unknown().transform((value, context) => {
    const amount = Number(/^(\d*[.,]?\d+) ?%$/.exec(String(value).trim())?.[1]?.replace(',', '.'));
    if (amount >= least && amount <= most) return amount / 100;
    return refuse(context, `must be a percentage from ${least}% to ${most}%, with its sign.`);
  });

// Past these bounds no release could be bad, and the gate could not fail.
const worse = (rise: string) => ({
  times: z.number().min(1).max(100).default(2),
  rise: percent(0.001, 50).prefault(rise),
});

export const CanaryRules = {
  errors: keys(worse('0.5%')).prefault({}),
  latency: keys({ ...worse('5%'), slowerThan: z.number().positive().optional() }).prefault({}),
  ceiling: percent(0.1, 90).prefault('50%'),
  falseRollbacks: percent(0.001, 20).prefault('1%'),
  bake: duration.prefault('10m'),
};

/** Whole percentages, since many routers take no others. */
export const DEFAULT_STEPS = [1, 2, 5, 10, 25];

const perTrack = text.includes('{track}', 'must contain {track}, or the canary would be compared with itself.');

const Prometheus = keys({
  url: text,
  token: text.optional(),
  stable: text.default('stable'),
  canary: text.default('canary'),
  requests: perTrack,
  errors: perTrack,
  latency: perTrack.optional(),
}).refine(
  ({ stable, canary, requests, errors }) => stable !== canary && requests !== errors,
  'could never show a difference. Give each track and each query its own.',
);
export type PrometheusConfig = z.infer<typeof Prometheus>;

const Custom = keys({ bad: perTrack.optional(), total: perTrack.optional(), ...worse('0.5%') });
const metricName = z
  .string()
  .regex(/^(?!(errors|latency|requests)$)[a-z]\w*$/, 'must be a new, lowercase word. Rename it.');

export const canarySchema = <Command extends z.ZodType>(command: Command) =>
  keys({
    prometheus: Prometheus.optional(),
    counts: command.optional(),
    custom: z.record(metricName, Custom).default({}),
    ...CanaryRules,
    steps: z.array(z.int().min(1).max(90)).min(1).default(DEFAULT_STEPS),
    every: duration.prefault('5s'),
    deadline: duration.prefault('30m'),
  })
    .refine(
      ({ prometheus, counts }) => !prometheus !== !counts,
      'needs either `prometheus` or `counts`. Give one of them.',
    )
    .refine(({ bake, deadline }) => bake < deadline, 'could never promote. Make `deadline` longer than `bake`.')
    .refine(
      ({ steps }) => steps.every((step, index) => step > (steps[index - 1] ?? 0)),
      'has `steps` that do not rise. Put them in order.',
    )
    .refine(
      ({ prometheus, custom }) => !prometheus || Object.values(custom).every(({ bad, total }) => bad && bad !== total),
      'has a custom metric without its own `bad` query. Add one.',
    );
