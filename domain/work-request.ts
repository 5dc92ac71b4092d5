// What `belay work` asks of the supervisor.
import { z } from 'zod';
import { CodingModel } from './config-coding.ts';

const Task = z.strictObject({
  id: z.string(),
  title: z.string().min(1),
  text: z.string(),
  dependsOn: z.array(z.string()),
  isDone: z.boolean().optional(),
});

export const WorkRequest = z.strictObject({
  backlog: z.strictObject({ title: z.string().max(1000), spec: z.string(), tasks: z.array(Task) }),
  /** The git folder and the commit of the caller's own working copy, or else a service. */
  from: z.union([
    z.strictObject({ path: z.string().startsWith('/'), commit: z.string().regex(/^[0-9a-f]{40}$/) }),
    z.strictObject({ service: z.string() }),
  ]),
  branch: z.string().max(200),
  sources: z.array(z.string()).default([]),
  /** In place of what belay.yaml says under `coding`. */
  method: z.record(z.string(), z.unknown()).default({}),
  /** What the repository gives away, for where neither says. */
  guess: z.strictObject({ run: z.string(), setup: z.string().optional() }).optional(),
  model: CodingModel.omit({ apiKey: true }).optional(),
  budget: z
    .strictObject({ usd: z.number().nonnegative(), tokens: z.int().nonnegative(), time: z.number().positive() })
    .partial()
    .optional(),
  unconfined: z.boolean().optional(),
  /** A task, or the start of its commit. */
  rewind: z.string().optional(),
  retry: z.boolean().optional(),
  /** If a run is open on that branch, return it and do not refuse. */
  join: z.boolean().optional(),
});
export type WorkRequest = z.infer<typeof WorkRequest>;
