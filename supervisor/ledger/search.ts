import { setImmediate } from 'node:timers/promises';
import type { Event } from '../../domain/events.ts';
import { type AuditEntry, iso } from '../../domain/views.ts';
import type { Ledger } from './ledger.ts';
import type { Tables } from './tables.ts';

export interface Search {
  text?: string;
  run?: string;
  /** Only entries older than this one. */
  before?: number;
}

/** The entries looked at in one go. A halt waits for no more than that. */
const STRIDE = 1000;

/** Review depth is told by team, never by person, and these entries name the person. */
function shown({ seq, at, run, body, hash }: Tables['events']): AuditEntry {
  const { attention: _, stamped: __, ...event } = JSON.parse(body) as Event & { attention?: 0; stamped?: 0 };
  return { seq, at: iso(at), run, type: event.type, body: JSON.stringify(event), hash };
}

/** Matching entries, newest first, a stride at a time. Nothing from `reached` on is left to look at. */
export async function* search(
  { store: { db, dialect }, lastSeq }: Ledger,
  { text, run, before = Infinity }: Search,
): AsyncGenerator<{ entries: AuditEntry[]; reached: number }> {
  // As it would stand in an entry.
  const needle = JSON.stringify(text ?? '').slice(1, -1);
  let query = db.selectFrom('events').selectAll().orderBy('seq', 'desc').limit(STRIDE);
  if (run) query = query.where('run', '=', run);
  // Only a first sieve. SQLite's `like` knows the case of ASCII letters alone, and each dialect escapes in its own way.
  const sieve = `%${needle.replace(/[^ -~]|[%\\]/gu, '_')}%`;
  if (needle) query = query.where('body', dialect === 'postgres' ? 'ilike' : 'like', sieve);

  for (let reached = Math.min(before, lastSeq + 1); reached > 1; await setImmediate()) {
    // One run's entries have an index, so they need no bound.
    const floor = run ? 1 : Math.max(1, reached - STRIDE);
    const rows = await query.where('seq', '<', reached).where('seq', '>=', floor).execute();
    reached = rows[STRIDE - 1]?.seq ?? floor;
    const entries = rows.map(shown).filter(({ body }) => !needle || body.toLowerCase().includes(needle.toLowerCase()));
    yield { entries, reached };
  }
}
