// What `belay doctor` looks at for each service. A check returns what it found, or throws what to do about it.
import { join } from 'node:path';
import { execa } from 'execa';
import { askFor, type Registry } from '../activities/checks/registry.ts';
import type { Forge } from '../activities/forges/forge.ts';
import { findProgram } from '../activities/process/programs.ts';
import { commandsOf, imagesOf, type ServiceConfig } from '../domain/config.ts';
import { looking } from '../domain/context.ts';
import { remembered } from '../domain/serial.ts';
import { short, some } from '../domain/text.ts';
import { linesOf } from '../policies/judges.ts';
import { affects } from '../supervisor/inbound/merges.ts';
import { commitAt } from '../supervisor/inbound/releases.ts';
import { describe, readVersion } from '../supervisor/kinds/release/versions.ts';
import type { Site } from '../supervisor/kinds/release/world.ts';
import type { RealWorld } from './real-world.ts';

export type Check = (what: string, look: (signal: AbortSignal) => Promise<string>) => Promise<boolean>;

/** Services share repositories and scripts, so each is looked up once. */
export class ServiceChecks {
  private readonly tips = new Map<string, Promise<string>>();
  private readonly files = new Map<string, Promise<string[]>>();
  private readonly pushes = new Map<string, Promise<void>>();
  private readonly programs = new Map<string, Promise<void>>();

  async run(service: ServiceConfig, world: RealWorld, check: Check): Promise<void> {
    const { name } = service;
    const { forge, registry } = world;
    if (!(await check(`${name}: repository`, (signal) => this.repository(service, world, signal)))) return;
    const sha = await this.tip(world);
    await check(`${name}: commands`, (signal) => this.commands(service, world, sha, signal));
    if (forge) await check(`${name}: forge`, (signal) => checkForge(service, world, forge, sha, signal));
    if (registry) await check(`${name}: registry`, (signal) => checkRegistry(registry, imagesOf(service, sha), signal));
    if (world.manifestHomes.size > 0 && service.mode !== 'observe')
      await check(`${name}: manifests`, (signal) => this.mayPush(world, signal));
    for (const site of world.sites)
      await check(`${name}: ${site.config.name}`, (signal) => checkSite(world, site, sha, signal));
  }

  private tip({ source }: RealWorld, signal?: AbortSignal): Promise<string> {
    return remembered(this.tips, source.id, async () => {
      const head = await source.fetch(signal);
      return (await commitAt(source))?.sha ?? head;
    });
  }

  private async repository(service: ServiceConfig, world: RealWorld, signal: AbortSignal): Promise<string> {
    const sha = await this.tip(world, signal);
    const found = `${service.repository.branch} is at ${short(sha)}`;
    if (!service.paths) return found;
    const files = await remembered(this.files, sha, () => world.source.changedFiles(undefined, sha, signal));
    // It is no failure, since the service's first files may be yet to come.
    return affects(files, service) ? found : `${found}, but no file there matches \`paths\`. Check their spelling`;
  }

  private async mayPush({ manifestHomes }: RealWorld, signal: AbortSignal): Promise<string> {
    for (const home of manifestHomes)
      await remembered(this.pushes, home.mirror.id, async () => home.mirror.tryPush(await home.head(signal), signal));
    return 'git may push to their repository';
  }

  private async commands(service: ServiceConfig, world: RealWorld, sha: string, signal: AbortSignal): Promise<string> {
    // A `setup` may be what makes the program.
    for (const command of commandsOf(service).filter(({ setup }) => !setup)) {
      for (const program of linesOf(command).flatMap((line) => /^[\w./-]+(?=\s|$)/.exec(line) ?? [])) {
        const path = join(command.cwd ?? '', program);
        if (program.startsWith('./'))
          await remembered(this.programs, `${sha} ${path}`, () => requireScript(service, world, sha, path, signal));
        if (!program.includes('/')) await remembered(this.programs, program, () => requireProgram(program));
      }
    }
    return 'each starts with a program that exists';
  }
}

async function requireScript(
  { repository }: ServiceConfig,
  { mirror }: RealWorld,
  sha: string,
  path: string,
  signal: AbortSignal,
): Promise<void> {
  const entry = await mirror.text(['ls-tree', sha, '--', path], { signal });
  if (!entry) throw new Error(`${repository.branch} has no ${path}. Commit it`);
  if (entry.startsWith('100644'))
    throw new Error(`${path} is not executable. Run \`git add --chmod=+x ${path}\`, and commit`);
}

async function requireProgram(program: string): Promise<void> {
  if (findProgram(program, process.env.PATH)) return;
  // It may be one of the shell's own.
  const { failed } = await execa('sh', ['-c', 'command -v "$0"', program], { reject: false });
  if (failed) throw new Error(`${program} is not on PATH. Install it`);
}

async function checkForge(
  { ci }: ServiceConfig,
  { connection }: RealWorld,
  forge: Forge,
  sha: string,
  signal: AbortSignal,
): Promise<string> {
  const names = (await forge.checks(sha, signal)).map((each) => each.name);
  const lacking = await forge.lacks(signal);
  if (lacking) throw new Error(`${lacking}. docs/forges.md lists the permissions`);
  const absent = 'checks' in ci ? ci.checks.filter((each) => !names.includes(each)) : [];
  if (absent.length === 0)
    return `${connection?.repository} answers${'checks' in ci ? `, and ${short(sha)} has ${some(ci.checks)}` : ''}`;
  throw new Error(
    `${short(sha)} has no check named ${some(absent)}. It has: ${some(names, 10) || 'none'}. Correct ci.checks`,
  );
}

/** The branch's newest commit need not have an image, so only a refusal is a failure. */
async function checkRegistry(registry: Registry, images: string[], signal: AbortSignal): Promise<string> {
  const absent: string[] = [];
  for (const image of images) {
    const status = await askFor(image, registry, signal);
    if (status === 404) absent.push(image);
    else if (status !== 200) throw new Error(`it answers ${status} for ${image}. Check its url, username and password`);
  }
  return absent.length > 0 ? `it answers, and has no ${some(absent)} yet` : `it has ${some(images)}`;
}

async function checkSite(world: RealWorld, site: Site, sha: string, signal: AbortSignal): Promise<string> {
  const environment = site.config.name;
  await site.manifest?.check(sha, signal);
  await site.target.check?.(signal);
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
}
