import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import type { Models } from '../activities/models/model.ts';
import { findProgram } from '../activities/process/programs.ts';
import { commandsOf, type ServiceConfig } from '../domain/config.ts';
import { rolesOf } from '../domain/config-models.ts';
import { looking } from '../domain/context.ts';
import { messageOf } from '../domain/errors.ts';
import { remembered, Serial } from '../domain/serial.ts';
import { short, some } from '../domain/text.ts';
import type { Diagnosis } from '../domain/views.ts';
import { within } from '../domain/waiting.ts';
import { linesOf } from '../policies/judges.ts';
import { commitAt } from '../supervisor/inbound/releases.ts';
import { describe, readVersion } from '../supervisor/kinds/release/versions.ts';
import { openChannels } from './channels.ts';
import { Credentials } from './credentials.ts';
import { readInstallation } from './installation.ts';
import { tryModel } from './models.ts';
import { type RealWorld, realWorlds } from './real-world.ts';
import { openInstallationSandbox, openTemporal, Teardown } from './surroundings.ts';
import { findTemporal } from './temporal-program.ts';

const CHECK_MS = 45_000;
const SIDE_BY_SIDE = 4;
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
    const lanes = Array.from({ length: SIDE_BY_SIDE }, () => new Serial());
    const tips = new Map<string, Promise<string>>();
    const ofServices = [...config.services.values()].map((service, index) =>
      (lanes[index % SIDE_BY_SIDE] as Serial).run(async () => {
        const own: Diagnosis[] = [];
        await checkService(service, worlds.get(service.name) as RealWorld, checkInto(own), tips);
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
        (await import('./workshops.ts')).checkCoding({ config, credentials, sandbox }, coding),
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

async function checkService(
  service: ServiceConfig,
  world: RealWorld,
  check: Check,
  tips: Map<string, Promise<string>>,
): Promise<void> {
  const { name, ci, repository } = service;
  const { source, forge, connection } = world;
  const tip = (signal?: AbortSignal) =>
    remembered(tips, source.id, async () => {
      const head = await source.fetch(signal);
      return (await commitAt(source))?.sha ?? head;
    });
  if (!(await check(`${name}: repository`, async (signal) => `${repository.branch} is at ${short(await tip(signal))}`)))
    return;
  const sha = await tip();
  await check(`${name}: commands`, async (signal) => {
    const commands = commandsOf(service).filter(({ setup }) => !setup);
    const lines = commands.flatMap((command) =>
      linesOf(command).map((line) => ({ program: /^[\w./-]+(?=\s|$)/.exec(line)?.[0], cwd: command.cwd ?? '' })),
    );
    for (const { program, cwd } of lines) {
      if (program?.startsWith('./') && !(await source.read(sha, join(cwd, program), signal)))
        throw new Error(`${repository.branch} has no ${join(cwd, program)}. Commit it`);
      if (
        program &&
        !program.includes('/') &&
        !findProgram(program, process.env.PATH) &&
        (await execa('sh', ['-c', 'command -v "$0"', program], { reject: false })).failed
      )
        throw new Error(`${program} is not on PATH. Install it`);
    }
    return 'each starts with a program that exists';
  });
  if (forge) {
    await check(`${name}: forge`, async (signal) => {
      const names = (await forge.checks(sha, signal)).map((each) => each.name);
      const lacking = await forge.lacks(signal);
      if (lacking) throw new Error(`${lacking}. docs/forges.md lists the permissions`);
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
      if ((await world.manifestForges.get(environment)?.mayPush(signal)) === false) {
        throw new Error(
          "the manifest's branch is protected, so a restore could be refused or wait for a reviewer. Let Belay's account push to it",
        );
      }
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
