import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { removeCheckout } from '../activities/git/checkout.ts';
import { DAY_MS } from '../domain/text.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { pruneCoding } from './coding-pruning.ts';

/** What evals or a restore were working in when they were interrupted. */
const SCRATCH = /^(evals|restoring)-\w{6}$/;

const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);
const remove = (folder: string) => rm(folder, { recursive: true, force: true });

/** Removes the oldest logs of ended runs, and the checkouts and drafts that are no longer used. */
export async function prune(
  stateDir: string,
  { config, ledger, worldOf, workshopAt }: Supervisor,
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
    if (kept > logs.megabytes * 2 ** 20 || Date.now() - at > logs.days * DAY_MS) await remove(folder);
  }
  const inUse = new Set([...services.keys()].map((service) => worldOf(service).source.id.split('/')[0]));
  for (const mirror of await namesIn(join(stateDir, 'work'))) {
    if (!inUse.has(mirror)) await removeCheckout(join(stateDir, 'work', mirror));
  }
  for (const name of (await namesIn(stateDir)).filter((name) => SCRATCH.test(name))) {
    // One that is in use may go at any moment.
    const stats = await stat(join(stateDir, name)).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > DAY_MS) await remove(join(stateDir, name));
  }
  await pruneCoding(join(stateDir, 'coding'), { config, ledger, workshopAt }, signal);
}
