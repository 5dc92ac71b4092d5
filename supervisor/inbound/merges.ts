import type { Commit, Source } from '../../activities/git/source.ts';
import type { ServiceConfig } from '../../domain/config.ts';
import { anyMatches } from '../../policies/judges.ts';

const MOST_COMMITS = 1000;

export interface Merges {
  /** The newest commit that Belay did not make itself. */
  tip: Commit;
  files: string[];
}

/** What people merged between two commits, leaving out Belay's own manifest commits. */
export async function mergesBetween(
  source: Source,
  from: string,
  to: string,
  signal?: AbortSignal,
): Promise<Merges | undefined> {
  const commits = await source.log({ from, to, mainLine: true, most: MOST_COMMITS }, signal);
  const tip = commits.find(({ action }) => !action);
  if (!tip) return undefined;
  const files = new Set<string>();
  let base = from;
  for (const [index, commit] of [...commits.entries()].reverse()) {
    const endsStretch = index === 0 || commits[index - 1]?.action;
    if (commit.action) base = commit.sha;
    else if (endsStretch) for (const file of await source.changedFiles(base, commit.sha, signal)) files.add(file);
  }
  return { tip, files: [...files] };
}

export const affects = (files: string[], { paths }: ServiceConfig): boolean => !paths || anyMatches(files, paths);
