import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { BELAY_IDENTITY, type Branch } from './branch.ts';
import { orNothing } from './git.ts';

export interface Revert {
  good: string;
  bad: string;
  /** Only these files are taken back. */
  files: string[];
  title: string;
  branch: string;
}

/** Pushes a branch that undoes the change on top of today's tip. False if later commits are in the way. */
export async function pushRevert(
  source: Branch,
  { good, bad, files, title, branch }: Revert,
  signal: AbortSignal,
): Promise<boolean> {
  const { mirror } = source;
  const head = await source.fetch(signal, true);
  if (await source.resolve(`refs/heads/${branch}`, signal)) return true;
  const index = join(mirror.gitDir, `index-${randomUUID()}`);
  const options = { signal, env: { GIT_INDEX_FILE: index, ...BELAY_IDENTITY } };
  try {
    await mirror.git(['read-tree', head], options);
    // In batches, since a command line cannot hold every file of a large change.
    for (let start = 0; start < files.length; start += 500) {
      const patch = await mirror.git(
        ['diff-tree', '-p', '--binary', '--full-index', bad, good, '--', ...files.slice(start, start + 500)],
        options,
      );
      const applied =
        patch.length === 0 ||
        (await orNothing(
          mirror.git(['apply', '--cached', '--3way', '--whitespace=nowarn'], { ...options, input: patch }),
        ));
      if (!applied) return false;
    }
    const tree = await mirror.text(['write-tree'], options);
    if (tree === (await mirror.text(['rev-parse', `${head}^{tree}`], options))) return false;
    await mirror.push(
      await mirror.text(['commit-tree', '--no-gpg-sign', '-p', head, '-m', title, tree], options),
      `refs/heads/${branch}`,
      signal,
    );
    return true;
  } finally {
    await rm(index, { force: true });
  }
}
