// The branches of the repository itself, which is a service's or else someone's working copy on this machine.
import { GitError, git, orNothing } from '../git/git.ts';
import type { Mirror } from '../git/mirror.ts';
import type { Branches } from './workshop.ts';

/** Only this version of the protocol serves a commit that is on no branch. */
const LOOSE_COMMITS = { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'protocol.version', GIT_CONFIG_VALUE_0: '2' };
const FETCH = ['fetch', '--no-tags', '--no-write-fetch-head', '--no-auto-gc', '--no-recurse-submodules'];

export class GitBranches implements Branches {
  /** `isLocal`: the mirror's URL is the git folder of a working copy. */
  constructor(
    private readonly mirror: Mirror,
    private readonly isLocal: boolean,
  ) {}

  async fetch(signal?: AbortSignal, start?: string): Promise<Map<string, string>> {
    await this.mirror.writers.run(async () => {
      await this.mirror.fetch(['refs/heads/*'], signal);
      if (!start) return;
      const args = [...FETCH, '--update-shallow', '--', this.mirror.url, `+${start}:refs/start`];
      await this.mirror.git(args, { signal, env: LOOSE_COMMITS });
    }, signal);
    const args = ['for-each-ref', '--format=%(refname:strip=2) %(objectname)', 'refs/heads'];
    const refs = await this.mirror.text(args, { signal });
    return new Map(refs.split('\n').map((ref) => ref.split(' ') as [string, string]));
  }

  async move(branch: string, commit: string, replacing: string | undefined, signal: AbortSignal): Promise<void> {
    try {
      await this.put(branch, commit, signal);
    } catch (error) {
      // Most moves are forwards, and need no look at the branch.
      if (!replacing || (await this.tipOf(branch, signal)) !== replacing) throw error;
      await this.put(branch, commit, signal, replacing);
    }
  }

  async remove(branch: string, commit: string, signal: AbortSignal): Promise<void> {
    if ((await this.tipOf(branch, signal)) !== commit) return;
    if (this.isLocal) await this.inWorkingCopy(['branch', '--delete', '--force', branch], signal);
    else await this.mirror.push('', `refs/heads/${branch}`, signal, commit);
  }

  private async put(branch: string, commit: string, signal: AbortSignal, replacing?: string): Promise<void> {
    const ref = `refs/heads/${branch}`;
    if (!this.isLocal) return this.mirror.push(commit, ref, signal, replacing);
    // Unlike a push, a fetch refuses a branch that is checked out, whatever the repository's config says.
    const args = [...FETCH, '--', this.mirror.gitDir, `${replacing ? '+' : ''}${commit}:${ref}`];
    await this.inWorkingCopy(args, signal).catch((error) => {
      throw error instanceof GitError && error.message.includes('refusing to fetch into')
        ? new Error(`${branch} is checked out. Switch to another branch`)
        : error;
    });
  }

  private async tipOf(branch: string, signal: AbortSignal): Promise<string | undefined> {
    if (!this.isLocal) return (await this.fetch(signal)).get(branch);
    const args = ['rev-parse', '--verify', '--quiet', `refs/heads/${branch}`];
    return (await orNothing(this.inWorkingCopy(args, signal)))?.toString().trim();
  }

  private inWorkingCopy = (args: string[], signal: AbortSignal) =>
    git(this.mirror.url, args, { signal, cwd: this.mirror.url, env: LOOSE_COMMITS });
}
