import type { Source } from '../../activities/git/source.ts';
import type { ServiceConfig } from '../../domain/config.ts';
import { remembered } from '../../domain/serial.ts';
import { serviceState } from '../../domain/state.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { admit, kindFor, mergeOf } from './admission.ts';
import { affects, type Merges, mergesBetween } from './merges.ts';

/** Fetches one branch, and admits a run for each of its services that the new commits affect. */
export async function pollBranch(
  ledger: Ledger,
  source: Source,
  services: ServiceConfig[],
  signal: AbortSignal,
): Promise<void> {
  const head = await source.fetch(signal);
  const since = new Map<string, Promise<Merges | undefined>>();
  const news: { service: ServiceConfig; merges?: Merges }[] = [];

  for (const service of services) {
    const { seen } = serviceState(ledger, service.name);
    if (seen?.source !== source.id) {
      // What was merged before Belay first saw the branch starts no release.
      news.push({ service });
    } else if (seen.head !== head) {
      // If the mirror was deleted and the old tip force-pushed away, only the newest commit can be told apart.
      const merges = remembered(since, seen.head, async () =>
        mergesBetween(source, (await source.resolve(seen.head, signal)) ?? `${head}^`, head, signal),
      );
      news.push({ service, merges: await merges });
    }
  }

  const affected = new Map(
    news.flatMap(({ service, merges }) =>
      merges && affects(merges.files, service) ? [[service, merges.tip.sha]] : [],
    ),
  );
  const commits = [...affected.values()];
  await ledger.write(async (draft) => {
    for (const { service, merges } of news) {
      draft.add({ type: 'service.branch-seen', service: service.name, source: source.id, head });
      if (!merges || !affected.has(service)) continue;
      const { sha, title } = merges.tip;
      await admit(ledger, draft, {
        kind: kindFor(service),
        service: service.name,
        sha,
        title,
        trigger: 'merge',
        merge: mergeOf(sha, commits),
      });
    }
  });
}
