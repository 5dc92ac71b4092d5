import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Models } from '../activities/models/model.ts';
import { rolesOf } from '../domain/config-models.ts';
import { messageOf } from '../domain/errors.ts';
import { Serial } from '../domain/serial.ts';
import type { Diagnosis } from '../domain/views.ts';
import { within } from '../domain/waiting.ts';
import { requireSqlite } from '../supervisor/ledger/sqlite.ts';
import { openChannels } from './channels.ts';
import { Credentials } from './credentials.ts';
import { type Check, ServiceChecks } from './doctor-services.ts';
import { readInstallation } from './installation.ts';
import { tryModel } from './models.ts';
import { type RealWorld, realWorlds } from './real-world.ts';
import { openInstallationSandbox, openTemporal, postgresUrl, Teardown } from './surroundings.ts';
import { findTemporal } from './temporal-program.ts';

const CHECK_MS = 45_000;
const SIDE_BY_SIDE = 4;
const OLDEST_POSTGRES = 14;

/** Checks the config and every connection. It works in a scratch folder, so it may run beside `belay up`. */
export async function doctor(folder: string, report: (line: string) => void): Promise<Diagnosis[]> {
  const real = readInstallation(folder);
  requireSqlite();
  const { config } = real;
  const credentials = new Credentials(config);
  await openChannels(config, credentials, report);
  const found: Diagnosis[] = [
    { what: 'config', ok: true, says: 'belay.yaml and the policy are valid, and every variable is set' },
  ];
  const checkInto =
    (found: Diagnosis[]): Check =>
    async (what, look) => {
      const [ok, says] = await within(CHECK_MS, new AbortController().signal, look).then(
        (says) => [true, says] as const,
        (error) => [false, messageOf(error)] as const,
      );
      found.push({ what, ok, says: credentials.secrets.redact(says) });
      return ok;
    };
  const check = checkInto(found);

  const stateDir = mkdtempSync(join(tmpdir(), 'belay-doctor-'));
  try {
    const worlds = realWorlds({ ...real, stateDir }, credentials, { run: (launch) => sandbox.run(launch) });
    const sandbox = await openInstallationSandbox(real, credentials.inConfig);
    await check('isolation', async () =>
      sandbox.isolation.is === 'none' ? `none, so the level stays below afk. ${sandbox.isolation.why}` : 'namespaces',
    );
    await check('Temporal', async (signal) => {
      if (!config.temporal) return `a local server, from ${await findTemporal(report)}`;
      await (await import('../supervisor/temporal.ts'))
        .temporalEngine(await openTemporal(real, credentials, report, new Teardown()))
        .running();
      signal.throwIfAborted();
      return `${config.temporal.address} answers`;
    });
    const { ledger } = config;
    if (ledger) await check('ledger', async () => checkPostgres(postgresUrl(ledger, credentials)));
    const lanes = Array.from({ length: SIDE_BY_SIDE }, () => new Serial());
    const services = new ServiceChecks();
    const ofServices = [...config.services.values()].map((service, index) =>
      (lanes[index % SIDE_BY_SIDE] as Serial).run(async () => {
        const own: Diagnosis[] = [];
        await services.run(service, worlds.get(service.name) as RealWorld, checkInto(own));
        return own;
      }),
    );
    found.push(...(await Promise.all(ofServices)).flat());
    const tried = new Set<string>();
    for (const service of config.services.values()) {
      const world = worlds.get(service.name) as RealWorld;
      for (const [role, model] of rolesOf(service.models)) {
        // A call costs money, so a model that many roles or services share gets one.
        if (tried.size === tried.add(JSON.stringify(model)).size) continue;
        await check(`${service.name}: ${role} model`, (signal) =>
          tryModel(service, role, world.models as Models, signal),
        );
      }
      if (!service.models?.screen && real.policy.rules.some(({ answer }) => answer === 'screen'))
        await check(`${service.name}: screen model`, async () => 'none, so each rule that screens will ask a person');
    }
    const { coding } = config;
    if (coding)
      await check('coding', async () =>
        (await import('./coding-settings.ts')).checkCoding({ config, credentials, sandbox }, coding),
      );
    if (config.slack) {
      const { slack, checkSocket } = (await import('./slack.ts')).openSlack(config.slack, credentials, report);
      await check('Slack', async () => {
        const signedIn = await slack.whoAmI();
        await checkSocket();
        await slack.canPost();
        if (Object.values(config.people).some((person) => person.slack && person.roles.includes('approve')))
          return `signed in as ${signedIn}`;
        throw new Error('nobody can approve there. Give someone under `people` a `slack` id and the approve role');
      });
    }
    const { webhook, pagerduty } = config.notify;
    await check('paging', async () =>
      webhook || pagerduty
        ? 'configured; not tried, since that would wake someone'
        : 'none beyond the console and Slack. Add `notify` before going afk',
    );
    return found;
  } finally {
    rmSync(stateDir, { recursive: true, force: true });
  }
}

/** It takes no lock, since a supervisor may be active. */
async function checkPostgres(url: string): Promise<string> {
  const client = new (await import('pg')).default.Client({ connectionString: url, connectionTimeoutMillis: CHECK_MS });
  await client.on('error', () => {}).connect();
  const { rows } = await client.query('show server_version').finally(() => client.end());
  const version = Number.parseInt(rows[0].server_version, 10);
  if (version < OLDEST_POSTGRES) throw new Error(`Postgres ${version} is too old. Use ${OLDEST_POSTGRES} or later`);
  return `Postgres ${version} answers`;
}
