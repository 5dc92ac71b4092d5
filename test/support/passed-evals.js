import { prepareFolder, readInstallation } from '../../main/installation.ts';
import { openLedger } from '../../supervisor/ledger/sqlite.ts';

/** Records passed evals, so that each test need not spend seconds on them. The evals have tests of their own. */
export async function passEvals(project) {
  const installation = readInstallation(project.folder);
  prepareFolder(installation);
  const ledger = await openLedger(installation.stateDir);
  for (const [service, fingerprint] of installation.fingerprints) {
    await ledger.append({ type: 'service.evaluated', service, fingerprint, passed: 1, failed: 0 });
  }
  await ledger.close();
}
