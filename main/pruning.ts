import { renameSync, statSync } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { removeCheckout } from '../activities/git/checkout.ts';
import { CODING } from '../domain/standing.ts';
import { openRunsOf, type State } from '../domain/state.ts';
import { DAY_MS } from '../policies/review.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';

const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);
const remove = (folder: string) => rm(folder, { recursive: true, force: true });

/** Removes the oldest logs of ended runs, and the checkouts that are no longer used. */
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
    if (kept > logs.megabytes * 2 ** 20 || Date.now() - at > logs.days * DAY_MS) await remove(folder);
  }
  const inUse = new Set([...services.keys()].map((service) => worldOf(service).source.id.split('/')[0]));
  for (const mirror of await namesIn(join(stateDir, 'work'))) {
    if (!inUse.has(mirror)) await removeCheckout(join(stateDir, 'work', mirror));
  }
  await pruneCoding(join(stateDir, 'coding'), ledger);
}

/** Each worker leaves two checkouts, with all that `setup` made. The mirrors stay, since only they hold the drafts. */
async function pruneCoding(folder: string, state: State): Promise<void> {
  const below = async (parent: string) => (await namesIn(parent)).map((name) => join(parent, name));
  const places = (await below(folder)).filter((place) => place !== join(folder, 'repos'));
  const roles = (await Promise.all(places.map(below))).flat();
  for (const checkout of (await Promise.all(roles.map(below))).flat()) {
    if (openRunsOf(state, CODING).length > 0) return;
    if (Date.now() - statSync(checkout).mtimeMs < DAY_MS) continue;
    // Out of the way at once, since a run may start at any moment.
    const gone = `${checkout}-${Date.now()}`;
    renameSync(checkout, gone);
    await removeCheckout(gone);
  }
}
