import { clip } from '../../domain/text.ts';
import { isFinal } from '../http.ts';
import { basic, type Check, type Forge, type PullRequest } from './forge.ts';
import type { GitHubApi } from './github-api.ts';
import { checkOf, mergedInto, PullRequestCache, type WirePull } from './wire.ts';

interface CheckRun {
  id: number;
  name: string;
  status: string;
  conclusion: string | null;
  app: { id: number } | null;
  check_suite: { id: number } | null;
}

export function gitHubForge(api: GitHubApi, branch: string, redact: (text: string) => string): Forge {
  const known = new PullRequestCache();

  /** Rerunning a workflow anew makes a new suite and leaves the old result behind, so suites are grouped by workflow. */
  async function checkRuns(sha: string, signal: AbortSignal): Promise<Check[]> {
    const runs = await api.list<CheckRun>(
      'GET /commits/{ref}/check-runs',
      { ref: sha, filter: 'latest' },
      signal,
      'check_runs',
    );
    const hasNamesakes = new Set(runs.map(({ name }) => name)).size < runs.length;
    type WorkflowRun = { check_suite_id?: number; workflow_id: number };
    const workflows = hasNamesakes
      ? await api.list<WorkflowRun>('GET /actions/runs', { head_sha: sha }, signal, 'workflow_runs')
      : [];
    const latest = new Map<string, Check>();
    for (const { name, app, check_suite, status, conclusion } of runs.sort((a, b) => a.id - b.id)) {
      const workflow = workflows.find(({ check_suite_id }) => check_suite_id === check_suite?.id)?.workflow_id;
      latest.set(
        `${app?.id} ${workflow} ${name}`,
        checkOf(name, status === 'completed' ? String(conclusion) : 'pending'),
      );
    }
    return [...latest.values()];
  }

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

    async checks(sha, signal) {
      const [runs, statuses] = await Promise.all([
        checkRuns(sha, signal),
        api.list<{ context: string; state: string }>('GET /commits/{ref}/status', { ref: sha }, signal, 'statuses'),
      ]);
      return [...runs, ...statuses.map(({ context, state }) => checkOf(context, state))];
    },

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
