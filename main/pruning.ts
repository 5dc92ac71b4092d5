import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../domain/config.ts';
import type { State } from '../domain/state.ts';

const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);
const remove = (folder: string) => rm(folder, { recursive: true, force: true });

/** Removes the oldest logs of ended runs, and the checkouts of services that have left the config. */
export async function prune(
  stateDir: string,
  { logs, services }: Pick<Config, 'logs' | 'services'>,
  state: State,
  signal: AbortSignal,
): Promise<void> {
  const ended = (await namesIn(join(stateDir, 'logs'))).filter((run) => !state.get('run', run));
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
  for (const service of await namesIn(join(stateDir, 'work'))) {
    if (!services.has(service) && !state.get('service', service)?.open.length)
      await remove(join(stateDir, 'work', service));
  }
}
