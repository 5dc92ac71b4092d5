// The git repository that the user is standing in.
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';

export interface WorkingCopy {
  root: string;
  /** Shared by all its worktrees. */
  gitDir: string;
  /** Where `belay work` keeps a Belay of its own, which git never tracks. */
  ownFolder: string;
}

export function askGit(...args: string[]): string | undefined {
  try {
    return execFileSync('git', args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore'] }).trimEnd();
  } catch {
    return undefined;
  }
}

/** In git's words, since a folder that another user owns is refused too. */
export function whyNoWorkingCopy(): string {
  const { error, stderr } = spawnSync('git', ['rev-parse', '--show-toplevel'], { encoding: 'utf8' });
  return error?.message ?? stderr.trim().replace(/^fatal:/, 'git:');
}

let places: string[] | undefined;

export function workingCopy(): WorkingCopy | undefined {
  places ??= askGit('rev-parse', '--path-format=absolute', '--show-toplevel', '--git-common-dir')?.split('\n') ?? [];
  const [root, gitDir] = places;
  return root && gitDir ? { root, gitDir, ownFolder: join(gitDir, 'belay') } : undefined;
}
