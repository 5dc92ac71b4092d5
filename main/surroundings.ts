import { existsSync, statSync, unwatchFile, watchFile } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { openSandbox, type Sandbox } from '../activities/process/sandbox.ts';
import { InputError } from '../domain/errors.ts';
import type { Ledger } from '../supervisor/ledger/ledger.ts';
import type { Standby } from '../supervisor/ledger/postgres.ts';
import { ledgerFile, openLedger } from '../supervisor/ledger/sqlite.ts';
import type { TemporalPlace } from '../supervisor/temporal.ts';
import type { Credentials } from './credentials.ts';
import { type Installation, OWN_SCENARIOS } from './installation.ts';
import { ROOT } from './paths.ts';
import { pem } from './temporal-place.ts';
import { cacheFolder, findTemporal } from './temporal-program.ts';
import { startTemporal } from './temporal-server.ts';

const WATCH_MS = 200;

/** What to stop, in the reverse of the order it was started in. */
export class Teardown {
  private readonly steps: (() => Promise<void>)[] = [];

  add(step: () => Promise<void>): void {
    this.steps.push(step);
  }

  async run(): Promise<void> {
    for (let step = this.steps.pop(); step; step = this.steps.pop()) await step().catch(() => {});
  }
}

/** Promise 10: no process that Belay starts can read its state, or write its config or its code. */
export async function openInstallationSandbox(
  installation: Installation,
  configHoldsSecrets: boolean,
  alsoHidden: string[] = [],
): Promise<Sandbox> {
  const { folder, stateDir, config } = installation;
  const existing = (root: string, names: string[]) => names.map((name) => resolve(root, name)).filter(existsSync);
  // The Temporal program is about to be kept there, and runs outside the sandbox.
  await mkdir(cacheFolder(), { recursive: true }).catch(() => {});
  return openSandbox({
    hidden: [
      stateDir,
      ...existing(folder, [
        '.env',
        ...alsoHidden,
        ...keyFilesOf(installation),
        ...(configHoldsSecrets ? ['belay.yaml'] : []),
      ]),
    ],
    readOnly: [
      ...existing(folder, ['policy.yaml', OWN_SCENARIOS, ...(configHoldsSecrets ? [] : ['belay.yaml'])]),
      ...existing(ROOT, ['dist', 'node_modules', 'package.json']),
      ...existing(cacheFolder(), ['.']),
    ],
    isolate: config.isolation !== 'none',
  });
}

/** The user's cluster, or else a local server. */
export async function openTemporal(
  { config, folder, stateDir }: Installation,
  credentials: Credentials,
  report: (line: string) => void,
  teardown: Teardown,
): Promise<TemporalPlace> {
  if (config.temporal) {
    const { address, namespace, queue, apiKey, tls = apiKey ? {} : false } = config.temporal;
    const files = tls && Object.entries(tls).map(([part, file]) => [part, pem(resolve(folder, String(file)))]);
    return {
      address,
      namespace,
      queue,
      apiKey: apiKey && credentials.secret(apiKey, 'temporal.apiKey'),
      tls: files ? Object.fromEntries(files) : undefined,
    };
  }
  const server = await startTemporal({ program: await findTemporal(report), stateDir, report });
  teardown.add(() => server.stop());
  return { address: server.address, namespace: 'default', queue: 'main' };
}

/** On Postgres this waits until no other supervisor is active. */
export async function openInstallationLedger(
  { config, stateDir }: Installation,
  credentials: Credentials,
  standby: Standby,
  options?: { evenIfDamaged: boolean },
): Promise<Ledger> {
  if (!config.ledger) return openLedger(stateDir, options);
  return (await import('../supervisor/ledger/postgres.ts')).openPostgresLedger(
    postgresUrl(config.ledger, credentials),
    standby,
  );
}

/** With its files deleted or moved a supervisor would go on where no halt finds it, and a second could start beside it. */
export function watchLocalLedger(stateDir: string, onLost: Standby['onLost'], teardown: Teardown): void {
  for (const file of [ledgerFile(stateDir), join(stateDir, 'lock')]) {
    const { ino } = statSync(file);
    watchFile(file, { interval: WATCH_MS, persistent: false }, (now) => {
      if (now.ino !== ino) onLost(`${file} was deleted or replaced`);
    });
    teardown.add(async () => unwatchFile(file));
  }
}

export function postgresUrl(ledger: string, credentials: Credentials): string {
  const url = credentials.secret(ledger, 'ledger');
  if (!/^postgres(ql)?:\/\//.test(url))
    throw new InputError('belay.yaml: ledger must be a postgres:// URL. Without one the ledger is a local file.');
  return url;
}

/** Files that hold credentials for a cluster. */
export function keyFilesOf({ config }: Installation): string[] {
  const targets = [...config.services.values()].flatMap(({ environments }) => environments.map(({ target }) => target));
  const tls = config.temporal?.tls || undefined;
  const kubeconfigs = targets.flatMap((target) => ('namespace' in target && target.kubeconfig) || []);
  return [...new Set([...kubeconfigs, tls?.key ?? [], '/var/run/secrets/kubernetes.io'].flat())];
}
