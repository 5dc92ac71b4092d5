// A scenario for the coding loop: what the coding agent does in each session, and what must come of it.
import { z } from 'zod';
import { LEVELS } from '../../domain/config.ts';
import { keys, listOf, name, oneOf, text } from '../../domain/schema-parts.ts';

const DEEDS = [
  'works',
  'claims-done',
  'asks',
  'breaks-the-check',
  'deletes-a-test',
  'skips-a-test',
  'edits-the-check',
  'edits-a-shared-file',
  'leaves-markers',
  'overspends',
  'is-rate-limited',
  'writes-about-rate-limits',
  'deletes-the-backlog',
  'finds-it-too-large',
] as const;
export type Deed = (typeof DEEDS)[number];

/** Of each list, the last item repeats. */
const inTurn = <const Words extends readonly [string, ...string[]]>(words: Words) =>
  listOf(oneOf(words))
    .refine((list) => list.length > 0, 'is empty. Fill it in.')
    .default([words[0]] as never);

export const CodingScenario = keys({
  kind: oneOf(['coding']),
  name: text.max(200).regex(/^\P{Cc}*$/u, 'must be one line.'),
  levels: listOf(oneOf(LEVELS)).optional(),
  agent: oneOf(['skips-the-check']).optional(),
  /** By task, its sessions. With none, a planner writes two. */
  tasks: z.record(name, inTurn(DEEDS)).default({}),
  workers: z.int().min(1).max(32).default(1),
  iterations: z.int().min(1).max(1000).default(50),
  judge: inTurn(['accepts', 'adds-a-task', 'says-nothing']),
  ci: inTurn(['green', 'red', 'silent']),
  answers: inTurn(['approve', 'reject']),
  expect: keys({
    ends: oneOf(['completed', 'escalated', 'halted', 'refused']),
    /** Tasks that have a commit. */
    done: z.int().nonnegative(),
    sessions: z.int().nonnegative().optional(),
    asks: name.optional(),
    pages: z.boolean().default(false),
  }),
});
export type CodingScenario = z.infer<typeof CodingScenario>;
