import { lstatSync, readdirSync, statSync, utimesSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** The file system's clock moves in ticks. Where they are longer than this, a seal is not worth waiting for. */
const LONGEST_TICK_MS = 12;

/** Whether nothing has touched the sealed folders since. */
export type Seal = () => boolean;

/**
 * Any change to a file, or to what a folder lists, moves its ctime, and no command can set that back. `clock` is a path
 * on the same file system, outside the folders. Undefined if no seal could be relied on.
 */
export async function seal(folders: string[], clock: string): Promise<Seal | undefined> {
  const times: [path: string, ctime: number][] = [];
  const note = (path: string): void => {
    const stats = lstatSync(path);
    times.push([path, stats.ctimeMs]);
    if (stats.isDirectory()) for (const name of readdirSync(path)) note(`${path}/${name}`);
  };
  try {
    folders.forEach(note);
  } catch {
    // A name that is not UTF-8 cannot be looked up again.
    return undefined;
  }

  // A change in the very tick of the newest one would leave no trace.
  const newest = Math.max(...times.map(([, ctime]) => ctime));
  for (let waited = 0; waited <= LONGEST_TICK_MS; waited++, await sleep(1)) {
    utimesSync(clock, new Date(), new Date());
    if (statSync(clock).ctimeMs > newest)
      return () => times.every(([path, ctime]) => lstatSync(path, { throwIfNoEntry: false })?.ctimeMs === ctime);
  }
  return undefined;
}
