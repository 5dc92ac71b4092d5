// What can be done with an installation while no supervisor is running.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../domain/errors.ts';
import type { EvalReport } from '../domain/evals.ts';
import type { Audit } from '../domain/views.ts';
import { audit } from '../supervisor/ledger/audit.ts';
import { Credentials } from './credentials.ts';
import { evaluate } from './evaluation.ts';
import { prepareFolder, readInstallation } from './installation.ts';
import { openInstallationLedger, openInstallationSandbox, openTemporal, Teardown } from './surroundings.ts';

const NO_WAITING = {
  onStandby() {
    throw new InputError(
      'A supervisor is active on this ledger elsewhere. Set BELAY_SERVER and BELAY_TOKEN to reach it.',
    );
  },
  onLost() {},
};

export async function evaluateOffline(folder: string, report: (line: string) => void): Promise<EvalReport> {
  const installation = readInstallation(folder);
  prepareFolder(installation);
  const teardown = new Teardown();
  try {
    const credentials = new Credentials({ ...installation.config, services: new Map() });
    const ledger = await openInstallationLedger(installation, credentials, NO_WAITING);
    teardown.add(() => ledger.close());
    const sandbox = await openInstallationSandbox(installation, true);
    return await evaluate(
      installation,
      { ledger, sandbox, signal: new AbortController().signal },
      await openTemporal(installation, credentials, report, teardown),
    );
  } finally {
    await teardown.run();
  }
}

export async function auditOffline(folder: string): Promise<Audit> {
  const installation = readInstallation(folder);
  if (!installation.config.ledger && !existsSync(join(installation.stateDir, 'ledger.db'))) {
    throw new InputError(`There is no ledger in ${folder}. Run this where \`belay up\` runs.`);
  }
  const ledger = await openInstallationLedger(
    installation,
    new Credentials({ ...installation.config, services: new Map() }),
    NO_WAITING,
  );
  return audit(ledger).finally(() => ledger.close());
}
