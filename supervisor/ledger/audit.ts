import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../domain/errors.ts';
import { type Audit, runView } from '../../domain/views.ts';
import { apply, isRunEvent } from './apply.ts';
import { blankDraft, type Draft } from './draft.ts';
import type { Ledger } from './ledger.ts';
import { STORED_KINDS } from './persist.ts';
import { chained, entryOf } from './tables.ts';

const PAGE = 200;

/** Checks the hash chain, and that the state in use is what the events add up to. */
export async function audit(ledger: Ledger): Promise<Audit> {
  const { db } = ledger.store;
  const replayed = blankDraft();
  const endedViews = new Map<string, string>();
  /** Runs to look at again while nothing is being written. */
  const doubtful = new Set<string>();
  let admitted = 0;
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
      if (run) doubtful.add(run.id);
      if (entry.event.type === 'run.admitted') admitted++;
      if (run?.ended) {
        endedViews.set(run.id, JSON.stringify(runView(run)));
        // Only a halted run can open again, so the others need not stay in memory.
        if (run.ended.status !== 'halted') replayed.changes.run.delete(run.id);
      }
      Object.assign(head, { entries: row.seq, hash: row.hash });
    }
    return rows.length === PAGE;
  }

  const expectedView = (id: string) => {
    const run = replayed.get('run', id);
    return run ? JSON.stringify(runView(run)) : endedViews.get(id);
  };
  const runs = db.selectFrom('runs').select(['id', 'view']);

  /** Notes each listed run that is not as replayed. It may only have moved on since. */
  async function compareRuns(): Promise<void> {
    for (let after: string | undefined = ''; after !== undefined; await setImmediate()) {
      const rows: { id: string; view: string }[] = await runs
        .where('id', '>', after)
        .orderBy('id')
        .limit(PAGE)
        .execute();
      for (const { id, view } of rows) if (expectedView(id) !== view) doubtful.add(id);
      after = rows[PAGE - 1]?.id;
    }
  }

  try {
    // Page by page, so that a long history delays no halt; only what was written meanwhile needs writers to wait.
    while (await replayPage()) await setImmediate();
    doubtful.clear();
    await compareRuns();
    const stored = await ledger.write(async () => {
      while (await replayPage());
      for (const id of doubtful) {
        const row = await runs.where('id', '=', id).executeTakeFirst();
        if (row?.view !== expectedView(id)) throw new Error(`run ${id} does not match its entries`);
      }
      const listed = await db.selectFrom('runs').select(db.fn.countAll().as('count')).executeTakeFirstOrThrow();
      if (Number(listed.count) !== admitted) throw new Error('run list does not match its entries');
      return db.selectFrom('documents').selectAll().execute();
    });
    await compareDocuments(replayed, stored);
    return { ok: true, ...head };
  } catch (error) {
    return { ok: false, ...head, problem: messageOf(error) };
  }
}

async function compareDocuments(replayed: Draft, stored: { kind: string; key: string; body: string }[]): Promise<void> {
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
      if (bodies.size % 20 === 0) await setImmediate();
    }
  }
  const [extra] = bodies.keys();
  if (extra) throw new Error(`the stored state of ${extra} has no entries behind it`);
}
