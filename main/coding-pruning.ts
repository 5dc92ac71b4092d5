// What coding runs leave in the state folder.
import { existsSync, statSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Board } from '../domain/board.ts';
import { CODING } from '../domain/standing.ts';
import { openRunsOf } from '../domain/state.ts';
import { DAY_MS } from '../domain/text.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { below, checkoutsFor, discard } from './coding-checkouts.ts';

type Parts = Pick<Supervisor, 'config' | 'ledger' | 'workshopAt'>;

const daysSince = (path: string) => (Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0)) / DAY_MS;

export async function pruneCoding(folder: string, parts: Parts, signal: AbortSignal): Promise<void> {
  const repos = join(folder, 'repos');
  await pruneCheckouts(
    (await below(checkoutsFor(folder))).filter((place) => place !== repos),
    parts,
  );
  await pruneMirrors(await below(repos), parts, signal);
}

/** Each worker leaves two, with all that `setup` made. */
async function pruneCheckouts(places: string[], { ledger }: Parts): Promise<void> {
  const roles = (await Promise.all(places.map(below))).flat();
  for (const checkout of (await Promise.all(roles.map(below))).flat()) {
    if (openRunsOf(ledger, CODING).length > 0) return;
    if (daysSince(checkout) >= 1) await discard(checkout);
  }
}

const commitsOf = ({ base, head, reached, cards }: Board): string[] =>
  [base, head, reached.delivered, ...cards.flatMap(({ commit, work }) => [commit, work.draft])].flatMap(
    (sha) => sha ?? [],
  );

/** Once a day a mirror loses the drafts that no task needs. One whose repository is gone lasts as long as a log. */
async function pruneMirrors(mirrors: string[], { config, ledger, workshopAt }: Parts, signal: AbortSignal) {
  const isReachable = ({ job: { origin } }: Board) =>
    'path' in origin ? existsSync(origin.path) : config.services.has(origin.service);
  for (const mirror of mirrors) {
    const stamp = join(mirror, 'tidied');
    if (daysSince(stamp) < 1) continue;
    const boards = ledger.all('board').filter(isReachable);
    const stores = await Promise.all(boards.map(async ({ job }) => (await workshopAt(job.origin)).store));
    const store = stores.find((each) => each?.folder === mirror);
    if (store) {
      await store.keepOnly(boards.filter((_, index) => stores[index]?.folder === mirror).flatMap(commitsOf), signal);
      await writeFile(stamp, '');
    } else if (daysSince(mirror) > config.logs.days) await rm(mirror, { recursive: true, force: true });
  }
}
