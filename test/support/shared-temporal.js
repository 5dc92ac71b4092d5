// One Temporal server for the tests that do nothing to it. Starting one for each would cost a second of CPU a time.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findTemporal } from '../../main/temporal-program.ts';
import { startTemporal } from '../../main/temporal-server.ts';

export default async function setUp() {
  // The suites that need it say why it cannot be had.
  const program = await findTemporal(console.error).catch(() => undefined);
  if (!program) return undefined;
  const stateDir = mkdtempSync(join(tmpdir(), 'belay-temporal-'));
  const server = await startTemporal({ program, stateDir, report: console.error });
  process.env.BELAY_TEST_TEMPORAL = server.address;
  return async () => {
    await server.stop();
    rmSync(stateDir, { recursive: true, force: true });
  };
}
