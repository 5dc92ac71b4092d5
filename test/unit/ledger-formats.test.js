import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { storyOf } from '../../supervisor/inbound/story.ts';
import { audit } from '../../supervisor/ledger/audit.ts';
import { MIGRATIONS } from '../../supervisor/ledger/formats.ts';
import { ledgerFile, openLedger } from '../../supervisor/ledger/sqlite.ts';

test.each(MIGRATIONS.map((_, index) => index + 1))(
  'a ledger of format %i opens whole, and takes more',
  async (format) => {
    const sample = (ending) => readFileSync(`test/ledgers/format-${format}.${ending}`, 'utf8');
    const folder = mkdtempSync(join(tmpdir(), 'belay-format-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    new Sqlite(ledgerFile(folder)).exec(`begin; ${sample('sql')} commit;`).close();

    const ledger = await openLedger(folder);
    const runs = JSON.parse(sample('json'));
    expect(await ledger.history.runs({})).toMatchObject(runs);
    for (const { id } of runs) expect(storyOf(await ledger.history.entries(id)).length).toBeGreaterThan(1);
    expect(ledger.all('run')).toMatchObject([{ approvals: [{ status: 'open' }] }]);
    expect([ledger.all('halt').length, ledger.all('token').length]).toEqual([1, 1]);
    expect(ledger.get('environment', 'shop/production').verified).toHaveLength(2);
    expect(ledger.get('review', 'shop').decisions[0].dispute).toBeDefined();
    await ledger.append({ type: 'halt.lifted', scope: ledger.all('halt')[0].scope, by: 'a test' });
    expect(await audit(ledger)).toMatchObject({ ok: true });
    await ledger.close();
  },
);
