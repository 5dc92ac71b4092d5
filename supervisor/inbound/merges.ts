import type { Commit, Source } from '../../activities/git/source.ts';
import type { ServiceConfig } from '../../domain/config.ts';
import { anyMatches } from '../../policies/judges.ts';

const MOST_COMMITS = 1000;

export interface Merges {
  /** The newest commit that Belay did not make itself. */
  tip: Commit;
  files: string[];
}

/**
 * What people merged between two commits, leaving out Belay's own manifest commits. `oneByOne` takes longer, and also
 * finds a file that was changed and changed back.
 */
export async function mergesBetween(
  source: Source,
  from: string,
  to: string,
  { signal, oneByOne }: { signal?: AbortSignal; oneByOne?: boolean } = {},
): Promise<Merges | undefined> {
  const commits = await source.log({ from, to, mainLine: true, most: MOST_COMMITS }, signal);
  const tip = commits.find(({ action }) => !action);
  if (!tip) return undefined;
  const files = new Set<string>();
  let base = from;
  for (const [index, commit] of [...commits.entries()].reverse()) {
    const endsStretch = oneByOne || index === 0 || commit.action || commits[index - 1]?.action;
    if (!endsStretch) continue;
    if (!commit.action) for (const file of await source.changedFiles(base, commit.sha, signal)) files.add(file);
    base = commit.sha;
  }
  return { tip, files: [...files] };
}

export const affects = (files: string[], { paths }: ServiceConfig): boolean => !paths || anyMatches(files, paths);
