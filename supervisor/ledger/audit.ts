import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../domain/errors.ts';
import { type Audit, runView } from '../../domain/views.ts';
import { apply, isRunEvent } from './apply.ts';
import { blankDraft, type Draft } from './draft.ts';
import { type Ledger, STORED_KINDS } from './ledger.ts';
import { chained, entryOf } from './tables.ts';

const PAGE = 200;

/** Checks the hash chain, and that the state in use is what the events add up to. */
export async function audit(ledger: Ledger): Promise<Audit> {
  const { db } = ledger.store;
  const replayed = blankDraft();
  const endedViews = new Map<string, string>();
  const head = { entries: 0, hash: ledger.installation };

  /** True while there may be more. */
  async function replayPage(): Promise<boolean> {
    const rows = await db
      .selectFrom('events')
      .selectAll()
      .where('seq', '>', head.entries)
      .orderBy('seq')
      .limit(PAGE)
      .execute();
    for (const row of rows) {
      if (row.seq !== head.entries + 1) throw new Error(`entry ${head.entries + 1} is missing`);
      if (row.hash !== chained(head.hash, row)) throw new Error(`entry ${row.seq} was changed after it was written`);
      const entry = entryOf(row);
      apply(replayed, entry);
      const run = isRunEvent(entry.event) ? replayed.get('run', entry.event.run) : undefined;
      if (run?.ended) {
        endedViews.set(run.id, JSON.stringify(runView(run)));
        // Only a halted run can open again, so the others need not stay in memory.
        if (run.ended.status !== 'halted') replayed.changes.run.delete(run.id);
      }
      Object.assign(head, { entries: row.seq, hash: row.hash });
    }
    return rows.length === PAGE;
  }

  try {
    // Page by page, so that a long history delays no halt; only the end needs writers to wait.
    while (await replayPage()) await setImmediate();
    const { stored, runs } = await ledger.write(async () => {
      while (await replayPage());
      return {
        stored: await db.selectFrom('documents').selectAll().execute(),
        runs: await db.selectFrom('runs').select(['id', 'view']).execute(),
      };
    });
    compareDocuments(replayed, stored);
    for (const [id, run] of replayed.changes.run) if (run) endedViews.set(id, JSON.stringify(runView(run)));
    const wrong = runs.find(({ id, view }) => endedViews.get(id) !== view);
    if (wrong || runs.length !== endedViews.size)
      throw new Error(`run ${wrong?.id ?? 'list'} does not match its entries`);
    return { ok: true, ...head };
  } catch (error) {
    return { ok: false, ...head, problem: messageOf(error) };
  }
}

function compareDocuments(replayed: Draft, stored: { kind: string; key: string; body: string }[]): void {
  const bodies = new Map(stored.map(({ kind, key, body }) => [`${kind} ${key}`, body]));
  for (const kind of STORED_KINDS) {
    for (const [key, document] of replayed.changes[kind]) {
      const body = bodies.get(`${kind} ${key}`);
      const same =
        body === undefined
          ? !document
          : isDeepStrictEqual(JSON.parse(body), JSON.parse(JSON.stringify(document ?? null)));
      if (!same) throw new Error(`the stored state of ${kind} ${key} does not match the entries`);
      bodies.delete(`${kind} ${key}`);
    }
  }
  const [extra] = bodies.keys();
  if (extra) throw new Error(`the stored state of ${extra} has no entries behind it`);
}
