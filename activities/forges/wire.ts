// What GitHub and Gitea say in the same words.
import { LRUCache } from 'lru-cache';
import type { Check, PullRequest } from './forge.ts';

export interface WirePull {
  number: number;
  title: string;
  html_url: string;
  merged_at: string | null;
  user: { login: string } | null;
  base: { ref: string };
  head: { ref: string };
}

export function mergedInto(
  branch: string,
  pulls: WirePull[],
  redact: (text: string) => string,
): PullRequest | undefined {
  const pull = pulls.find(({ merged_at, base }) => merged_at && base.ref === branch);
  return (
    pull && {
      number: pull.number,
      title: redact(pull.title).slice(0, 200),
      author: pull.user?.login ?? 'ghost',
      url: pull.html_url,
    }
  );
}

const FAILED = ['failure', 'error', 'timed_out', 'startup_failure'];

/** Only an outright success passes: a check that was skipped has not run. */
export function checkOf(name: string, word: string, output: Check['output']): Check {
  const state =
    word === 'success' ? 'passed' : word === 'pending' ? 'pending' : FAILED.includes(word) ? 'failed' : 'void';
  return { name, state, word, output };
}

/** A merge is for ever, so what was found need not be asked again. */
export class PullRequestCache {
  private readonly found = new LRUCache<string, PullRequest>({ max: 1000 });

  async lookUp(sha: string, ask: () => Promise<PullRequest | undefined>): Promise<PullRequest | undefined> {
    const pullRequest = this.found.get(sha) ?? (await ask());
    if (pullRequest) this.found.set(sha, pullRequest);
    return pullRequest;
  }
}
