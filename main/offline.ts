// What can be done with an installation while no supervisor is running.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../domain/errors.ts';
import type { Audit, EvalReport } from '../domain/views.ts';
import { audit } from '../supervisor/ledger/audit.ts';
import { openLedger } from '../supervisor/ledger/sqlite.ts';
import { evaluate } from './evaluation.ts';
import { prepareFolder, readInstallation } from './installation.ts';
import { openInstallationSandbox, openTemporal, Teardown } from './surroundings.ts';

export async function evaluateOffline(folder: string, report: (line: string) => void): Promise<EvalReport> {
  const installation = readInstallation(folder);
  prepareFolder(installation);
  const teardown = new Teardown();
  try {
    const ledger = await openLedger(installation.stateDir);
    teardown.add(() => ledger.close());
    const sandbox = await openInstallationSandbox(installation, true);
    return await evaluate(
      installation,
      { ledger, sandbox, signal: new AbortController().signal },
      await openTemporal(installation, report, teardown),
    );
  } finally {
    await teardown.run();
  }
}

export async function auditOffline(folder: string): Promise<Audit> {
  const stateDir = join(folder, '.belay');
  if (!existsSync(join(stateDir, 'ledger.db')))
    throw new InputError(`There is no ledger in ${folder}. Run this where \`belay up\` runs.`);
  const ledger = await openLedger(stateDir);
  return audit(ledger).finally(() => ledger.close());
}
