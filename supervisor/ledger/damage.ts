import type { Ledger } from './ledger.ts';
import { chained } from './tables.ts';

const NEWEST = 2000;

/** Throws if the end of the chain is broken. It costs the same however long the history is. */
export async function checkNewest({ store: { db }, lastSeq, installation }: Ledger): Promise<void> {
  const from = Math.max(0, lastSeq - NEWEST);
  const rows = await db.selectFrom('events').selectAll().where('seq', '>=', from).orderBy('seq').execute();
  let previous = from === 0 ? installation : rows.shift()?.hash;
  for (const row of rows) {
    if (row.hash !== chained(previous ?? '', row))
      throw new Error(`entry ${row.seq}, or the one before it, was changed`);
    previous = row.hash;
  }
  const lost = await db.selectFrom('runs').select('id').where('seq', '>', lastSeq).limit(1).executeTakeFirst();
  if (lost) throw new Error(`the entries of ${lost.id} are missing`);
}
