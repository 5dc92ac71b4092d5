// What the ledger must do on any database.
import { setImmediate } from 'node:timers/promises';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { standingOf } from '../../domain/standing.ts';
import { serviceState } from '../../domain/state.ts';
import { audit } from '../../supervisor/ledger/audit.ts';
import { MIGRATIONS, migrate } from '../../supervisor/ledger/formats.ts';
import { search } from '../../supervisor/ledger/search.ts';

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

  test('finds text as it was typed, and pages runs and milestones', async () => {
    const ledger = await (await newPlace())();
    const titles = ['100% "Sure"', '100 sure', 'C:\\Temp_1', 'Über 🧗'];
    await ledger.append(...titles.map((title, index) => admitted(`run${index}`, title)));
    const found = async (query) => {
      const runs = [];
      for await (const { entries } of search(ledger, query)) runs.push(...entries.map(({ run }) => run));
      return runs;
    };
    for (const [index, text] of ['0% "sure', '100 S', 'c:\\temp_', 'über 🧗'].entries())
      expect(await found({ text })).toEqual([`run${index}`]);
    expect(await found({ text: 'sure', before: 2 })).toEqual(['run0']);
    expect(await found({ run: 'run2' })).toEqual(['run2']);
    expect(await ledger.history.runs({ before: 'run2', limit: 1 })).toMatchObject([{ id: 'run1' }]);

    const verified = { type: 'environment.verified', service: 'shop', sha: 'a' };
    await ledger.append({ ...verified, environment: 'staging' }, { ...verified, environment: 'live' });
    expect(await ledger.history.milestones(['live'], 0, 10)).toMatchObject([
      { type: 'verified', merged: ledger.get('run', 'run0').admittedAt },
    ]);
    await ledger.close();
  });

  test('passes its audit while it is being written, unless a listed run was changed', async () => {
    const ledger = await (await newPlace())();
    await ledger.append(...Array.from({ length: 210 }, (_, index) => admitted(`run${index}`)));
    const auditing = audit(ledger);
    for (let index = 0; index < 10; index++) {
      await ledger.append(...ended(`run${index}`), admitted(`late${index}`));
      await setImmediate();
    }
    expect(await auditing).toMatchObject({ ok: true });
    await sql`update runs set view = '{}' where id = 'run99'`.execute(ledger.store.db);
    expect((await audit(ledger)).problem).toContain('run99');
    await sql`delete from runs where id = 'run99'`.execute(ledger.store.db);
    expect((await audit(ledger)).problem).toContain('run list');
    await ledger.close();
  });

  test('is migrated whole or not at all', async () => {
    const ledger = await (await newPlace())();
    const { db, dialect } = ledger.store;
    await ledger.append(admitted('a'), ...ended('a'));
    const widen = (db) => sql`alter table runs add column team text`.execute(db);
    const state = async () => [
      (await db.selectFrom('meta').selectAll().execute())[0].format - MIGRATIONS.length,
      'team' in (await db.selectFrom('runs').selectAll().execute())[0],
    ];
    await expect(migrate(db, dialect, [...MIGRATIONS, widen, widen])).rejects.toThrow('team');
    expect(await state()).toEqual([0, false]);
    for (const _again of [false, true]) await migrate(db, dialect, [...MIGRATIONS, widen]);
    expect(await state()).toEqual([1, true]);
    expect(await audit(ledger)).toMatchObject({ ok: true });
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
