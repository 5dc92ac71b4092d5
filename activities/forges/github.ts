import { clip } from '../../domain/text.ts';
import { isFinal } from '../http.ts';
import { basic, type Forge, type PullRequest } from './forge.ts';
import type { GitHubApi } from './github-api.ts';
import { gitHubChecks } from './github-checks.ts';
import { mergedInto, PullRequestCache, type WirePull } from './wire.ts';

export function gitHubForge(api: GitHubApi, branch: string, redact: (text: string) => string): Forge {
  const known = new PullRequestCache();

  const openFrom = async (head: string, signal: AbortSignal) =>
    (await api.list<WirePull>('GET /pulls', { head: `${api.owner}:${head}` }, signal))[0];

  return {
    async pullRequestsOf(commits, signal) {
      const found = new Map<string, PullRequest>();
      for (const { sha } of commits) {
        const pullRequest = await known.lookUp(sha, async () => {
          const pulls = await api.list<WirePull>('GET /commits/{commit_sha}/pulls', { commit_sha: sha }, signal);
          return mergedInto(branch, pulls, redact);
        });
        if (pullRequest) found.set(sha, pullRequest);
      }
      return found;
    },

    checks: (sha, signal) => gitHubChecks(api, sha, signal),

    async openDeployment({ sha, environment, production }, signal) {
      // Left to its defaults, GitHub would merge the default branch in and demand every status.
      const request = {
        ref: sha,
        environment,
        production_environment: production,
        auto_merge: false,
        required_contexts: [],
      };
      return String((await api.call<{ id: number }>('POST /deployments', request, signal)).id);
    },

    reportDeployment: ({ url, state, description }, ref, signal) =>
      api.call(
        'POST /deployments/{deployment_id}/statuses',
        { deployment_id: Number(ref), state, environment_url: url, description: clip(description, 140) },
        signal,
      ),

    comments: (issue_number, signal) => api.list('GET /issues/{issue_number}/comments', { issue_number }, signal),

    comment: (issue_number, body, comment_id, signal) =>
      comment_id
        ? api.call('PATCH /issues/comments/{comment_id}', { comment_id, body }, signal)
        : api.call('POST /issues/{issue_number}/comments', { issue_number, body }, signal),

    async openPullRequest(request, signal) {
      try {
        return (await api.call<WirePull>('POST /pulls', { ...request, base: branch }, signal)).html_url;
      } catch (error) {
        const open = isFinal(error) && (await openFrom(request.head, signal));
        if (open) return open.html_url;
        throw error;
      }
    },

    openPullRequestFrom: async (head, signal) => (await openFrom(head, signal))?.number,
    closePullRequest: (pull_number, signal) =>
      api.call('PATCH /pulls/{pull_number}', { pull_number, state: 'closed' }, signal),
    mayPush: async (signal) =>
      !(await api.call<{ protected: boolean }>('GET /branches/{branch}', { branch }, signal)).protected,
    async lacks(signal) {
      const granted = await api.appPermissions();
      if (!granted)
        return (await api.call<{ permissions?: { push: boolean } }>('GET ', {}, signal)).permissions?.push
          ? undefined
          : 'the token cannot write to the repository';
      const lacking = ['contents', 'deployments', 'pull_requests'].filter((scope) => granted[scope] !== 'write');
      return lacking.length > 0 ? `the App cannot write ${lacking.join(', ')}` : undefined;
    },
    gitAuthorization: async () => basic('x-access-token', await api.token()),
  };
}
