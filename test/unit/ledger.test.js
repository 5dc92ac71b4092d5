import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { restore } from '../../main/backup.ts';
import { ledgerFile, openLedger } from '../../supervisor/ledger/sqlite.ts';
import { behavesAsALedger } from '../support/ledger-suite.js';

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'belay-ledger-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

behavesAsALedger(() => {
  const folder = scratch();
  return () => openLedger(folder);
});

test('restoring a ledger that was not closed keeps its newest entries', async () => {
  const [old, folder] = [scratch(), scratch()];
  const environments = '[{ name: a, target: { kind: command, deploy: x, version: x } }]';
  writeFileSync(
    join(folder, 'belay.yaml'),
    `services: { shop: { repository: x, ci: x, environments: ${environments} } }`,
  );
  const lost = { type: 'trust.lost', service: 'shop', why: 'a regression' };
  const first = await openLedger(old);
  await first.append(lost);
  await first.close();
  const unclosed = await openLedger(old);
  onTestFinished(() => unclosed.close());
  await unclosed.append(lost);
  expect(await restore(folder, ledgerFile(old))).toMatchObject({ entries: 2 });
});
