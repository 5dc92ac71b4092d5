import { copyFile, link, mkdir, mkdtemp, open, readdir, realpath, rename, rm, stat } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { findProgram, isProgram } from '../activities/process/programs.ts';
import { InputError, messageOf } from '../domain/errors.ts';

interface Source {
  name: string;
  /** Puts the program somewhere in an empty folder, and says where. */
  fetchInto(folder: string): Promise<string>;
}

const STAGING_PREFIX = 'installing-';
const STEP_TIMEOUT_MS = 10 * 60_000;
const ABANDONED_AFTER_MS = 3 * STEP_TIMEOUT_MS;

/** The path of the `temporal` program, which is installed into the cache if this machine has none. */
export async function findTemporal(report: (line: string) => void): Promise<string> {
  const onPath = findProgram('temporal', process.env.PATH);
  if (onPath) return onPath;
  const cache = cacheFolder();
  const cached = join(cache, 'temporal');
  if (isProgram(cached)) return cached;

  const failures: string[] = [];
  for (const source of [...condaSources(), sdkDownload]) {
    report(`Installing Temporal into ${cache} with ${source.name}. This happens once.`);
    await install(source, cache, cached).catch((error) => failures.push(`  ${source.name}: ${messageOf(error)}`));
    // Also true when this attempt failed and another Belay's succeeded.
    if (isProgram(cached)) return cached;
  }
  throw new InputError(
    [
      'Belay needs the `temporal` program and could not install it.',
      ...failures,
      'Put it on PATH (`brew install temporal`, `conda install -c conda-forge temporalio-cli`, or see',
      'https://docs.temporal.io/cli), or name your own cluster under `temporal` in belay.yaml.',
    ].join('\n'),
  );
}

export function cacheFolder(): string {
  const { XDG_CACHE_HOME = '' } = process.env;
  return join(isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : join(homedir(), '.cache'), 'belay');
}

/** Works in a folder of its own and ends with one rename, so the cache only ever holds a whole, working program. */
async function install(source: Source, cache: string, destination: string): Promise<void> {
  await mkdir(cache, { recursive: true });
  await removeAbandoned(cache);
  const staging = await mkdtemp(join(cache, STAGING_PREFIX));
  try {
    const fetched = await realpath(await source.fetchInto(staging));
    const candidate = join(staging, 'candidate');
    await link(fetched, candidate).catch(() => copyFile(fetched, candidate));
    await run(candidate, ['--version']);
    const file = await open(candidate);
    await file.sync().finally(() => file.close());
    await rename(candidate, destination);
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

async function removeAbandoned(cache: string): Promise<void> {
  for (const name of await readdir(cache)) {
    if (!name.startsWith(STAGING_PREFIX)) continue;
    const folder = join(cache, name);
    const stats = await stat(folder).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) await rm(folder, { recursive: true, force: true });
  }
}

function condaSources(): Source[] {
  return ['micromamba', 'mamba', 'conda'].flatMap((name) => {
    const installer = findProgram(name, process.env.PATH);
    if (!installer) return [];
    const fetchInto = async (folder: string) => {
      const prefix = join(folder, 'conda');
      const channel = ['--override-channels', '--channel', 'conda-forge'];
      await run(installer, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, 'temporalio-cli']);
      // One self-contained file, so it works without the rest of the prefix.
      return join(prefix, 'bin', 'temporal');
    };
    return [{ name, fetchInto }];
  });
}

// The SDK downloads only on the way to starting a server. That takes a process of its own, because the server
// writes to standard output, and because a process can set up the SDK's runtime only before its first use.
const DOWNLOAD_SCRIPT = `
  const [sdk, downloadDir] = process.argv.slice(1);
  require(sdk).TestWorkflowEnvironment
    .createLocal({ server: { executable: { type: 'cached-download', downloadDir }, startupTimeout: '60s' } })
    .then((environment) => environment.teardown())
    .catch((error) => { console.error(error.message); process.exit(1); });`;

const sdkDownload: Source = {
  name: "the Temporal SDK's download",
  async fetchInto(folder) {
    const sdk = createRequire(import.meta.url).resolve('@temporalio/testing');
    await run(process.execPath, ['--input-type=commonjs', '--eval', DOWNLOAD_SCRIPT, sdk, folder]);
    const name = (await readdir(folder)).find((entry) => entry.startsWith('temporal-'));
    if (!name) throw new Error('nothing was downloaded');
    return join(folder, name);
  },
};

async function run(program: string, args: string[]): Promise<void> {
  // Loaded late, so that finding a cached program costs nothing.
  const { execa } = await import('execa');
  const result = await execa(program, args, { stdin: 'ignore', timeout: STEP_TIMEOUT_MS, reject: false });
  if (!result.failed) return;
  if (result.timedOut) throw new Error('it took too long');
  const lastWords = result.stderr?.trim().split('\n').slice(-3).join(' ');
  throw new Error(lastWords || `${program} failed (${result.code ?? result.signal ?? `exit ${result.exitCode}`})`);
}
