// What can be done with an installation while no supervisor is running.
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { commandsOf } from '../domain/config.ts';
import { InputError, messageOf } from '../domain/errors.ts';
import { type EvalOptions, type EvalReport, isTrial } from '../domain/evals.ts';
import { serviceNamed } from '../domain/parse-config.ts';
import type { Scope } from '../domain/state.ts';
import type { Audit, HaltReport } from '../domain/views.ts';
import { Flights } from '../supervisor/gate/flights.ts';
import { Halts } from '../supervisor/halt/halts.ts';
import { runNamed } from '../supervisor/inbound/releases.ts';
import { audit } from '../supervisor/ledger/audit.ts';
import { ledgerFile } from '../supervisor/ledger/sqlite.ts';
import { Credentials } from './credentials.ts';
import { evaluate } from './evaluation.ts';
import { type Installation, prepareFolder, readInstallation } from './installation.ts';
import { modelsOf } from './models.ts';
import { ownerName } from './serve.ts';
import { openInstallationLedger, openInstallationSandbox, openTemporal, Teardown } from './surroundings.ts';

const NO_WAITING = {
  onStandby() {
    throw new InputError(
      'A supervisor is active on this ledger elsewhere. Set BELAY_SERVER and BELAY_TOKEN to reach it.',
    );
  },
  onLost() {},
};

type Report = (line: string) => void;

/** It asks for nothing that deploying needs. */
const credentialsOf = ({ config }: Installation) => new Credentials({ ...config, services: new Map() });

/** Refuses if a supervisor has it. */
export const openIdleLedger = (installation: Installation, options?: { evenIfDamaged: boolean }) =>
  openInstallationLedger(installation, credentialsOf(installation), NO_WAITING, options);

async function evaluateAlone(installation: Installation, options: EvalOptions, report: Report, needsLedger: boolean) {
  const credentials = credentialsOf(installation);
  const { redact } = credentials.secrets;
  const services = [...installation.config.services];
  // None is needed, but those that are set must stay out of a scenario made from a run.
  for (const { env } of services.flatMap(([, service]) => commandsOf(service)))
    for (const name of env) credentials.secrets.add(process.env[name] ?? '');
  const worlds = new Map(services.map(([name, service]) => [name, { models: modelsOf(service, credentials), redact }]));
  prepareFolder(installation);
  const teardown = new Teardown();
  try {
    const ledger = needsLedger ? await openInstallationLedger(installation, credentials, NO_WAITING) : undefined;
    teardown.add(async () => ledger?.close());
    const sandbox = await openInstallationSandbox(installation, true);
    // A local Temporal gets a folder of its own, since without the ledger's lock a supervisor may be using the usual one.
    const stateDir = await mkdtemp(join(installation.stateDir, 'evals-'));
    teardown.add(() => rm(stateDir, { recursive: true, force: true }));
    const temporal = () => openTemporal({ ...installation, stateDir }, credentials, report, teardown);
    const { signal } = new AbortController();
    return await evaluate(installation, { ledger, sandbox, worlds, signal }, temporal, options);
  } finally {
    await teardown.run();
  }
}

export function evaluateStandalone(folder: string, options: EvalOptions, report: Report): Promise<EvalReport> {
  const installation = readInstallation(folder);
  const config = { ...installation.config, temporal: undefined };
  return evaluateAlone({ ...installation, config }, options, report, false);
}

export async function evaluateOffline(folder: string, options: EvalOptions, report: Report): Promise<EvalReport> {
  const installation = readInstallation(folder);
  const { ledger, temporal } = installation.config;
  try {
    credentialsOf(installation).expand(`${ledger} ${temporal?.apiKey}`, 'the ledger or Temporal');
  } catch (error) {
    if (options.from) throw error;
    report(`${messageOf(error)} Until then the evals run standalone.`);
    return evaluateStandalone(folder, options, report);
  }
  return evaluateAlone(installation, options, report, options.from !== undefined || !isTrial(options));
}

/** Opening a ledger that is not there would create one. */
function withLedger(folder: string): Installation {
  const installation = readInstallation(folder);
  if (installation.config.ledger || existsSync(ledgerFile(installation.stateDir))) return installation;
  throw new InputError(`There is no ledger in ${folder}. Run this where \`belay up\` runs.`);
}

export async function auditOffline(folder: string): Promise<Audit> {
  const ledger = await openIdleLedger(withLedger(folder), { evenIfDamaged: true });
  return audit(ledger).finally(() => ledger.close());
}

/** A start takes up the open runs at once, so there would be no moment after it in which to halt them. */
export async function haltOffline(
  folder: string,
  scope: Scope,
  reason: string | undefined,
  report: Report,
): Promise<HaltReport> {
  const installation = withLedger(folder);
  const ledger = await openIdleLedger(installation);
  try {
    if ('service' in scope) serviceNamed(installation.config, scope.service);
    if ('run' in scope) await runNamed({ ledger }, scope.run);
    const halts = new Halts(ledger, new Flights(), ({ text }) => report(text));
    return await halts.halt({ scope, reason, by: ownerName() });
  } finally {
    await ledger.close();
  }
}
