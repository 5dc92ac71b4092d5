import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ServiceConfig } from '../domain/config.ts';
import { looking } from '../domain/context.ts';
import { messageOf } from '../domain/errors.ts';
import { short, some } from '../domain/text.ts';
import type { Diagnosis } from '../domain/views.ts';
import { within } from '../domain/waiting.ts';
import { commitAt } from '../supervisor/inbound/releases.ts';
import { describe, readVersion } from '../supervisor/kinds/release/versions.ts';
import { openChannels } from './channels.ts';
import { Credentials } from './credentials.ts';
import { readInstallation } from './installation.ts';
import { type RealWorld, realWorlds } from './real-world.ts';
import { openInstallationSandbox } from './surroundings.ts';
import { findTemporal } from './temporal-program.ts';

const CHECK_MS = 45_000;
type Check = (what: string, look: (signal: AbortSignal) => Promise<string>) => Promise<boolean>;

/** Checks the config and every connection. It works in a scratch folder, so it may run beside `belay up`. */
export async function doctor(folder: string, report: (line: string) => void): Promise<Diagnosis[]> {
  const real = readInstallation(folder);
  const { config } = real;
  const credentials = new Credentials(config);
  await openChannels(config, credentials, report);
  const found: Diagnosis[] = [
    { what: 'config', ok: true, says: 'belay.yaml and the policy are valid, and every variable is set' },
  ];
  const check: Check = async (what, look) => {
    const [ok, says] = await within(CHECK_MS, new AbortController().signal, look).then(
      (says) => [true, says] as const,
      (error) => [false, messageOf(error)] as const,
    );
    found.push({ what, ok, says: credentials.secrets.redact(says) });
    return ok;
  };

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
        .temporalEngine({ ...config.temporal, queue: 'doctor' })
        .running();
      signal.throwIfAborted();
      return `${config.temporal.address} answers`;
    });
    for (const service of config.services.values())
      await checkService(service, worlds.get(service.name) as RealWorld, check);
    if (config.slack) {
      const { slack, checkSocket } = (await import('./slack.ts')).openSlack(config.slack, credentials, report);
      await check('Slack', async () => {
        const signedIn = await slack.whoAmI();
        await checkSocket();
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

async function checkService({ name, ci, repository }: ServiceConfig, world: RealWorld, check: Check): Promise<void> {
  const { source, forge, connection } = world;
  if (
    !(await check(
      `${name}: repository`,
      async (signal) => `${repository.branch} is at ${short(await source.fetch(signal))}`,
    ))
  )
    return;
  const sha = (await commitAt(source))?.sha ?? (await source.head());
  if (forge) {
    await check(`${name}: forge`, async (signal) => {
      const names = (await forge.checks(sha, signal)).map((each) => each.name);
      const absent = 'checks' in ci ? ci.checks.filter((each) => !names.includes(each)) : [];
      if (absent.length === 0)
        return `${connection?.repository} answers${'checks' in ci ? `, and ${short(sha)} has ${some(ci.checks)}` : ''}`;
      throw new Error(
        `${short(sha)} has no check named ${some(absent)}. It has: ${some(names, 10) || 'none'}. Correct ci.checks`,
      );
    });
  }
  for (const site of world.sites) {
    const { name: environment, target } = site.config;
    await check(`${name}: ${environment}`, async (signal) => {
      await site.manifest?.check(sha, signal);
      if (target.kind === 'github-actions')
        await connection?.github?.call(
          'GET /actions/workflows/{workflow_id}',
          { workflow_id: target.workflow },
          signal,
        );
      const script = target.kind === 'command' ? /^\.\/(\S+)/.exec(target.deploy)?.[1] : undefined;
      if (script && !target.setup && !(await source.read(sha, join(target.cwd ?? '', script), signal)))
        throw new Error(`${repository.branch} has no ${script}. Commit it`);
      const { samples, problem, asked } = (await site.metrics?.(sha).read(looking(signal))) ?? {};
      if (samples && !samples.some(({ track, part }) => track === 'stable' && part === 'requests')) {
        throw new Error(
          `the canary would have no data on the stable version: ${problem ?? `nothing matches the like of ${asked}`}`,
        );
      }
      const reading = await readVersion(world, site, { scriptsFrom: sha, likely: [] }, looking(signal));
      if (reading.down !== undefined) throw new Error(describe(environment, reading));
      if (reading.running && !reading.known)
        throw new Error(`\`version\` prints "${reading.running}", which is no commit of the repository`);
      return describe('it', reading);
    });
  }
}
