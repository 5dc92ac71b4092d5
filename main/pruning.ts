import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Supervisor } from '../supervisor/supervisor.ts';

const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);
const remove = (folder: string) => rm(folder, { recursive: true, force: true });

/** Removes the oldest logs of ended runs, and the checkouts of repositories that have left the config. */
export async function prune(
  stateDir: string,
  { config, ledger, worldOf }: Supervisor,
  signal: AbortSignal,
): Promise<void> {
  const { logs, services } = config;
  const ended = (await namesIn(join(stateDir, 'logs'))).filter((run) => !ledger.get('run', run));
  const found: { folder: string; at: number; bytes: number }[] = [];
  for (const run of ended) {
    signal.throwIfAborted();
    const folder = join(stateDir, 'logs', run);
    const files = await Promise.all((await namesIn(folder)).map((name) => stat(join(folder, name))));
    const at = files.reduce((newest, { mtimeMs }) => Math.max(newest, mtimeMs), 0);
    found.push({ folder, at, bytes: files.reduce((sum, { blocks }) => sum + blocks * 512, 0) });
  }
  let kept = 0;
  for (const { folder, at, bytes } of found.sort((a, b) => b.at - a.at)) {
    kept += bytes;
    if (kept > logs.megabytes * 2 ** 20 || Date.now() - at > logs.days * 86_400_000) await remove(folder);
  }
  const inUse = new Set([...services.keys()].map((service) => worldOf(service).source.id.split('/')[0]));
  for (const mirror of await namesIn(join(stateDir, 'work'))) {
    if (!inUse.has(mirror)) await remove(join(stateDir, 'work', mirror));
  }
}
