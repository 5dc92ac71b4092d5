import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { openLedger } from '../../supervisor/ledger/sqlite.ts';
import { behavesAsALedger } from '../support/ledger-suite.js';

behavesAsALedger(() => {
  const folder = mkdtempSync(join(tmpdir(), 'belay-ledger-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return () => openLedger(folder);
});
