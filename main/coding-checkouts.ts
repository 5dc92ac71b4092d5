// Where coding agents and their checks have their checkouts.
import { createHash } from 'node:crypto';
import { renameSync } from 'node:fs';
import { readdir, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { removeCheckout } from '../activities/git/checkout.ts';
import { cacheFolder } from './temporal-program.ts';

/** In `folder`, unless that is below a `.git`: there `claude` edits no file, and Jest finds no test. */
export const checkoutsFor = (folder: string): string =>
  folder.includes('/.git/')
    ? join(cacheFolder(), 'checkouts', createHash('sha256').update(folder).digest('hex').slice(0, 12))
    : folder;

export const below = async (folder: string): Promise<string[]> =>
  (await readdir(folder).catch(() => [])).map((name) => join(folder, name));

/** Out of the way at once, since a run may start at any moment. */
export function discard(checkouts: string): Promise<void> {
  const gone = `${checkouts}-${Date.now()}`;
  renameSync(checkouts, gone);
  return removeCheckout(gone);
}

/** Those in the cache would outlive their repository. Call it when the supervisor has stopped. */
export async function discardCached(folder: string): Promise<void> {
  const cached = checkoutsFor(folder);
  if (cached === folder) return;
  await Promise.all((await below(cached)).map(discard));
  // It was never made, or another run has begun to use it.
  await rmdir(cached).catch(() => {});
}
