// How belay.yaml, or the flags of `belay work`, set up the coding loop.
import { z } from 'zod';
import { PROVIDERS, Price, providerUrl } from './config-models.ts';
import {
  duration,
  globsInRepository,
  keys,
  listOf,
  name,
  oneOf,
  orJust,
  pathInRepository,
  script,
  text,
} from './schema-parts.ts';

export const CLIS = ['claude', 'codex', 'pi'] as const;
export type Cli = (typeof CLIS)[number];

export const CodingModel = keys({
  provider: oneOf(PROVIDERS).optional(),
  /** Absent, the CLI chooses. */
  model: text.optional(),
  url: providerUrl.optional(),
  apiKey: text.optional(),
  price: Price.extend({ cached: z.number().nonnegative().optional() }).optional(),
});
export type CodingModel = z.infer<typeof CodingModel>;

/** By role: `planner`, `judge`, `worker` or a step's name. Each is laid over `default`. */
export const CodingModels = z.record(name, orJust('model', CodingModel));

const Step = keys({
  name: name.refine((word) => !['default', 'planner', 'judge'].includes(word), 'is the name of a role. Rename it.'),
  prompt: text.max(8000).optional(),
  /** The last step is always checked. */
  check: z.boolean().default(true),
  checkpoint: z.boolean().default(false),
});

const host = text
  .toLowerCase()
  .regex(/^(\*\.)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d{1,5})?$/, 'must be a host, such as packages.example.com.');

/** How a backlog is worked. It is written to the ledger when a run starts, and holds no secret. */
export const Method = keys({
  /** One of `CLIS`, or else a command. */
  agent: script.optional(),
  subscription: z.boolean().default(false),
  setup: script.optional(),
  check: script.optional(),
  junit: pathInRepository.optional(),
  protect: globsInRepository.default([]),
  hosts: listOf(host).default([]),
  readable: listOf(text.regex(/^(\/|~\/)/, 'must start with / or ~/.')).default([]),
  steps: z
    .array(orJust('name', Step))
    .min(1)
    .max(10, 'has more than 10 steps, the limit.')
    .refine((steps) => new Set(steps.map(({ name }) => name)).size === steps.length, 'names a step twice.')
    .prefault(['implement']),
  preview: text.optional(),
  judge: z.boolean().optional(),
  workers: z.int().min(1).max(32, 'must be at most 32.').default(1),
  iterations: z.int().min(1).max(1000, 'must be at most 1000.').default(50),
  timeout: duration.prefault('30m'),
});
export type Method = z.infer<typeof Method>;

/** What a repair may do otherwise than `coding` says. */
export const Repair = z.preprocess(
  (value) => (value === true ? {} : value),
  z.union([z.literal(false), keys({ setup: script.optional(), check: script.optional() })]),
);
