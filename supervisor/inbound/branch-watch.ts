import type { Commit, Source } from '../../activities/git/source.ts';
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
  const last = ledger.get('branch', source.id)?.head;
  const since = new Map<string, Promise<Merges | undefined>>();
  const newcomers: ServiceConfig[] = [];
  const affected = new Map<ServiceConfig, Commit>();

  for (const service of services) {
    const { seen } = serviceState(ledger, service.name);
    // What was merged before Belay first saw the branch starts no release.
    if (seen?.source !== source.id) {
      newcomers.push(service);
      continue;
    }
    const from = last ?? seen.head;
    if (from === head) continue;
    // If the mirror was deleted and the old tip force-pushed away, only the newest commit can be told apart.
    const merges = await remembered(since, from, async () => {
      const base = (await source.resolve(from, signal)) ?? `${head}^`;
      // A commit may have been released by hand and reverted since the last poll.
      return mergesBetween(source, base, head, { signal, oneByOne: true });
    });
    if (merges && affects(merges.files, service)) affected.set(service, merges.tip);
  }

  const commits = [...affected.values()].map(({ sha }) => sha);
  await ledger.write(async (draft) => {
    if (last !== head) draft.add({ type: 'branch.moved', source: source.id, head });
    for (const { name } of newcomers)
      draft.add({ type: 'service.branch-seen', service: name, source: source.id, head });
    for (const [service, { sha, title }] of affected) {
      const merge = mergeOf(sha, commits);
      await admit(ledger, draft, {
        kind: kindFor(service),
        service: service.name,
        sha,
        title,
        trigger: 'merge',
        merge,
      });
    }
  });
}
