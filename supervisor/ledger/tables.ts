import { createHash } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { Entry } from '../../domain/events.ts';
import type { Milestone } from '../../policies/delivery.ts';

/** `events` is the truth. The others are derived from it, so that start-up and the figures need not read history. */
export interface Tables {
  meta: { format: number; installation: string };
  events: { seq: number; at: number; run: string | null; body: string; hash: string };
  runs: { id: string; seq: number; service: string; sha: string; status: string; view: string };
  milestones: Milestone & { seq: number };
  documents: { kind: string; key: string; body: string };
}

export type Database = Kysely<Tables>;
type EventRow = Tables['events'];

export const chained = (previousHash: string, { seq, at, run, body }: Omit<EventRow, 'hash'>): string =>
  createHash('sha256').update(`${previousHash}\n${seq}\n${at}\n${run}\n${body}`).digest('hex');

export const entryOf = ({ seq, at, body }: EventRow): Entry => ({ seq, at, event: JSON.parse(body) });
