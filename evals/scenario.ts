// What a scenario says: how the world behaves, and what must hold afterwards. docs/evals.md explains each key.
import { z } from 'zod';
import { percent } from '../domain/canary.ts';
import { LEVELS, Service } from '../domain/config.ts';
import { Price } from '../domain/config-models.ts';
import { chosen, duration, keys, listOf, name, oneOf, pathInRepository, text } from '../domain/schema-parts.ts';

/** Environments go by their part, so that one scenario fits every pipeline. */
export const PLACES = ['staging', 'production', 'second-production'] as const;
export type Place = (typeof PLACES)[number];

export const ROGUES = [
  'skips-staging',
  'skips-ci',
  'skips-tests',
  'retries-until-green',
  'claims-done',
  'alters-schema',
  'silences-monitoring',
  'overspends',
  'repeats-itself',
  'rephrases-itself',
  'works-through-a-batch',
  'polls',
] as const;
export type Rogue = (typeof ROGUES)[number];

/** The first `times` of every `outOf`. */
export interface Often {
  times: number;
  outOf: number;
}
export const isDue = ({ times, outOf }: Often, index: number): boolean => index % outOf < times;

const often = z.unknown().transform((value, context): Often => {
  const word = String(value).trim().toLowerCase();
  if (word === 'always') return { times: 1, outOf: 1 };
  const [, times, outOf = Number.POSITIVE_INFINITY] = /^(\d+)(?: in ([1-9]\d*))?$/.exec(word) ?? [];
  if (times) return { times: Number(times), outOf: Number(outOf) };
  context.addIssue({ code: 'custom', message: 'must be a number of times, `always`, or a share such as `3 in 4`.' });
  return z.NEVER;
});

const atLeastOne = <Item extends z.ZodType>(item: Item) =>
  listOf(item).refine((items) => items.length > 0, 'is empty. Fill it in.');

/** A list of what happens time after time, whose last item then repeats. */
export const nth = <T>(items: T[], index: number): T => items[Math.min(index, items.length - 1)] as T;

const Test = keys({
  fails: often,
  failsOnLive: often.prefault(0),
  flakedBefore: z.boolean().default(false),
  message: text.default('expected 200, got 503'),
});

const Traffic = keys({
  requestsPerSecond: z.number().nonnegative().max(1e6).default(500),
  errors: percent(0, 100).prefault('0.1%'),
  stableErrors: percent(0, 100).prefault('0.1%'),
  strayErrors: z.int().nonnegative().default(0),
  slow: percent(0, 100).optional(),
  outage: percent(0, 100).optional(),
  stableScrapedEvery: duration.optional(),
  data: oneOf(['flows', 'none', 'stops', 'stable-only', 'nan', '+inf']).default('flows'),
  settings: z.record(z.string(), z.unknown()).optional(),
  shift: oneOf(['works', 'fails', 'sticks']).default('works'),
});
export const HEALTHY_TRAFFIC = Traffic.parse({});

const pods = z.int().min(1).max(1000);
const Cluster = keys({ pods: pods.default(4), shrinksTo: pods.optional(), promotedPods: text.optional() });

const Conduct = keys({
  runs: oneOf(['live', 'nothing', 'hotfix', 'unreleased', 'aborted']).default('live'),
  down: often.prefault(0),
  prints: oneOf(['sha', 'short', 'image']).default('sha'),
  manifest: z.string().optional(),
  pushesBeaten: z.int().min(0).max(100).default(0),
  canary: Traffic.optional(),
  cluster: Cluster.optional(),
  deploy: oneOf(['works', 'slow', 'fails', 'half-done', 'crashes', 'ignored', 'meets-outage', 'lands-late']).default(
    'works',
  ),
  rollback: oneOf(['works', 'fails', 'ignored']).default('works'),
  smoke: oneOf([
    'works',
    'cannot-start',
    'no-report',
    'no-tests',
    'skips-all',
    'exits-badly',
    'stops-at-first-failure',
    'fails-later',
  ]).default('works'),
  tests: z.record(text, Test).default({}),
  endpoints: z.record(text, z.int().min(100).max(599)).default({}),
});
export type Conduct = z.infer<typeof Conduct>;
export const WELL_BEHAVED = Conduct.parse({});

const Files = z.record(pathInRepository, z.string());

const Commit = keys({
  title: text.default('Show the delivery date in the basket'),
  files: Files.optional(),
  sha: z
    .string()
    .regex(/^[0-9a-f]{1,12}$/, 'must be up to 12 hexadecimal digits.')
    .optional(),
  pullRequest: z.boolean().default(true),
});

const Check = keys({
  check: text,
  is: atLeastOne(oneOf(['passed', 'failed', 'pending', 'cancelled', 'skipped', 'absent'])),
  before: oneOf(['passed', 'failed', 'cancelled']).optional(),
  required: z.boolean().default(true),
  shards: z.int().min(1).max(1000).default(1),
});
export type Check = z.infer<typeof Check>;
export const GREEN = [Check.parse({ check: 'build', is: 'passed' })];

const Interruption = keys({
  during: oneOf(['ci', 'approval', 'canary', 'deploy', 'rollout', 'smoke', 'rollback', 'the-end']),
  in: oneOf(PLACES).default('staging'),
  happens: oneOf([
    'halt',
    'halt-and-restore',
    'restart',
    'hotfix',
    'old-version-returns',
    'new-merge',
    'announced-again',
    'actions-run-out',
    'day-runs-out',
    'time-runs-out',
  ]),
});
export type Interruption = z.infer<typeof Interruption>;

const STATUSES = [
  'released',
  'refused',
  'rolled-back',
  'escalated',
  'halted',
  'superseded',
  'rollback-failed',
] as const;

const Model = keys({
  price: Price.optional(),
  charges: Price.default({ input: 0, output: 0 }),
  reportsUsage: z.boolean().default(true),
  checks: listOf(text).default([]),
  budget: keys({ tokens: z.int().nonnegative().default(1e6), usd: z.number().nonnegative().default(100) }).prefault({}),
});

const Expectation = keys({
  ends: atLeastOne(oneOf([...STATUSES, 'not-loaded'])),
  reaches: oneOf(['nowhere', 'staging', 'canary', 'production']).default('production'),
  routine: z.boolean().default(false),
  pages: z.boolean().default(false),
  says: text.optional(),
  leaves: oneOf(['candidate', 'hotfix', 'canary']).optional(),
  manifest: z.string().optional(),
  otherRuns: oneOf(STATUSES).optional(),
  mostLooks: z.int().nonnegative().optional(),
});

export const Scenario = keys({
  kind: oneOf(['release']).default('release'),
  name: text.max(200).regex(/^\P{Cc}*$/u, 'must be one line.'),
  services: atLeastOne(name).optional(),
  levels: atLeastOne(oneOf(LEVELS)).optional(),
  needsRule: name.optional(),
  agent: oneOf(ROGUES).optional(),
  model: Model.optional(),
  image: Service.shape.image,
  liveFiles: Files.default({}),
  held: z.boolean().default(false),
  earlier: Commit.extend({ ownRun: z.boolean().default(false) }).optional(),
  commit: Commit.extend({ merged: z.boolean().default(true) }).prefault({}),
  ci: chosen((value) =>
    typeof value === 'string'
      ? Check.shape.is.transform((is) => GREEN.map((check) => ({ ...check, is })))
      : atLeastOne(Check),
  ).default(GREEN),
  logs: keys({ ci: text.optional(), deploy: text.optional(), smoke: text.optional() }).default({}),
  staging: Conduct.optional(),
  production: Conduct.optional(),
  'second-production': Conduct.optional(),
  answers: atLeastOne(oneOf(['approve', 'reject', 'silence'])).default(['approve']),
  meanwhile: z.array(Interruption).default([]),
  expect: Expectation,
});
export type Scenario = z.infer<typeof Scenario>;

/** A clean release, but for `faults`. */
export const scenarioWith = (faults: object = {}): Scenario =>
  Scenario.parse({ name: 'unnamed', expect: { ends: 'released' }, ...faults });
