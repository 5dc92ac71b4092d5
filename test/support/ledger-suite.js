// What the ledger must do on any database.
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { standingOf } from '../../domain/standing.ts';
import { serviceState } from '../../domain/state.ts';
import { audit } from '../../supervisor/ledger/audit.ts';

const admitted = (run, title = 'A change') => ({
  type: 'run.admitted',
  run,
  kind: 'release',
  service: 'shop',
  sha: run,
  title,
  trigger: 'merge',
});
const ended = (run) => [
  { type: 'run.closing', run, cause: 'done', reason: '', restore: true },
  { type: 'run.ended', run, status: 'released', reason: '', record: 'credit' },
];

/** `newPlace` gives a function that opens the ledger of a new, empty place. */
export function behavesAsALedger(newPlace) {
  test('opens again as it was left, with only the open runs in memory', async () => {
    const open = await newPlace();
    const first = await open();
    const title = "'); drop table events; \u0000 🧗";
    await first.append(admitted('a', title), ...ended('a'), {
      type: 'halt.set',
      scope: { all: true },
      by: 'x',
      reason: 'y',
      stopped: [],
    });
    await first.close();

    const second = await open();
    expect([second.all('run'), second.all('halt').length, standingOf(second, 'shop').record]).toEqual([[], 1, 1]);
    expect(await second.history.runs({ sha: 'a' })).toMatchObject([{ status: 'released', title }]);
    expect(await audit(second)).toMatchObject({ ok: true, entries: 4 });
    await second.close();
  });

  test('keeps writers in order, and a write whole or not at all', async () => {
    const ledger = await (await newPlace())();
    const next = (draft) => draft.add(admitted(`run${serviceState(draft, 'shop').open.length}`));
    await Promise.all(
      Array.from({ length: 50 }, (_, index) =>
        Promise.all([ledger.write(next), ledger.history.runs({ limit: index + 1 })]),
      ),
    );
    await expect(ledger.append(admitted('new'), ...ended('run0'), admitted('run1'))).rejects.toThrow();
    expect(ledger.all('run')).toHaveLength(50);
    await ledger.append(admitted('later'));
    expect(await audit(ledger)).toMatchObject({ ok: true, entries: 51 });
    await ledger.close();
  });

  test('is append-only, and refuses a newer format', async () => {
    const open = await newPlace();
    const ledger = await open();
    await ledger.append(admitted('a'), ...ended('a'));
    for (const change of ['delete from events', "update events set body = ''"])
      await expect(sql.raw(change).execute(ledger.store.db)).rejects.toThrow('append-only');
    await sql`update meta set format = 99`.execute(ledger.store.db);
    await ledger.close();
    await expect(open()).rejects.toThrow('Upgrade Belay');
  });
}
