import { messageOf } from '../../domain/errors.ts';
import { clip } from '../../domain/text.ts';
import { allPages, HttpError, isFinal, patiently, send } from '../http.ts';
import { basic, type Forge, type PullRequest } from './forge.ts';
import { jobLog } from './job-log.ts';
import { checkOf, mergedInto, PullRequestCache, type WirePull } from './wire.ts';

/** A server may cap pages below what is asked, so a list ends only at an empty page. */
const UNTIL_EMPTY = 1;

type Status = { id: number; context: string; status: string; description: string; target_url: string };

/** Actions reports a job that a newer run replaced as a failure, and only these words tell them apart. */
const CANCELLED = 'Has been cancelled';
const ACTIONS_JOB = /\/actions\/runs\/\d+\/jobs\/\d+$/;

export function giteaForge(
  access: { url: string; repository: string; token: string },
  branch: string,
  redact: (text: string) => string,
): Forge {
  const known = new PullRequestCache();
  const root = `${access.url}/api/v1/repos/${access.repository}`;
  const authorization = `token ${access.token}`;

  async function call<T>(method: string, path: string, body: unknown, outer: AbortSignal): Promise<T> {
    const headers = { authorization, 'content-type': 'application/json' };
    const request = (signal: AbortSignal) =>
      send(`${root}${path}`, { method, headers, body: JSON.stringify(body) }, signal);
    const answer = await patiently(request, outer, method !== 'POST').catch((error) => {
      throw error instanceof HttpError
        ? new HttpError(`Gitea was asked ${method} ${path}, and ${messageOf(error)}`, error.status)
        : error;
    });
    return JSON.parse(answer);
  }

  /** `key` names the list, in answers that wrap it. */
  const list = <T>(path: string, signal: AbortSignal, query: Record<string, string> = {}, key?: string) =>
    allPages(UNTIL_EMPTY, async (page) => {
      const search = new URLSearchParams({ ...query, limit: '50', page: String(page) });
      const answer = await call<(T[] & Record<string, T[]>) | null>('GET', `${path}?${search}`, undefined, signal);
      return (key ? answer?.[key] : answer) ?? [];
    });

  /** A status links to its job by numbers that the API does not take. The link is anyone's word, so it is only compared. */
  async function logOf(sha: string, link: string, signal: AbortSignal): Promise<string> {
    const place = ACTIONS_JOB.exec(link)?.[0];
    if (!place) return '';
    for (const run of await list<{ id: number }>('/actions/runs', signal, { head_sha: sha }, 'workflow_runs')) {
      const jobs = await list<{ id: number; html_url: string }>(`/actions/runs/${run.id}/jobs`, signal, {}, 'jobs');
      const job = jobs.find(({ html_url }) => html_url.endsWith(place));
      if (job) return jobLog(`${root}/actions/jobs/${job.id}/logs`, { authorization }, signal);
    }
    return '';
  }

  async function mergedAs(sha: string, signal: AbortSignal): Promise<PullRequest | undefined> {
    try {
      return mergedInto(branch, [await call<WirePull>('GET', `/commits/${sha}/pull`, undefined, signal)], redact);
    } catch (error) {
      if (isFinal(error) && error.status === 404) return undefined;
      throw error;
    }
  }

  const openFrom = async (branch: string, signal: AbortSignal) =>
    (await list<WirePull>('/pulls', signal, { state: 'open' })).find(({ head }) => head.ref === branch);

  return {
    async pullRequestsOf(commits, signal) {
      const found = new Map<string, PullRequest>();
      // Gitea links only the last commit of a rebase. Those before it are known by the pull request's own, in order.
      let last: { pullRequest: PullRequest; title: string; rebased?: string[] } | undefined;
      for (const { sha, title, email } of commits) {
        const signature = `${email} ${title}`;
        const pullRequest = await known.lookUp(sha, () => mergedAs(sha, signal));
        if (pullRequest) last = { pullRequest, title: signature };
        else if (last) {
          last.rebased ??= await rebasedBefore(last.pullRequest, last.title, signal);
          if (last.rebased.shift() !== signature) last = undefined;
        }
        if (last) found.set(sha, last.pullRequest);
      }
      return found;
    },

    async checks(sha, signal) {
      const statuses = await list<Status>(`/commits/${sha}/statuses`, signal);
      const latest = new Map(statuses.sort((a, b) => a.id - b.id).map((each) => [each.context, each]));
      return [...latest.values()].map(({ context, status, description, target_url }) =>
        checkOf(context, description === CANCELLED ? 'cancelled' : status, [
          async () => description,
          (signal) => logOf(sha, target_url, signal),
        ]),
      );
    },

    // Gitea has no deployments, so each environment is a commit status.
    openDeployment: async ({ environment }) => `belay/${environment}`,
    async reportDeployment({ sha, url, state, description }, context, signal) {
      const status = {
        context,
        state: state === 'in_progress' ? 'pending' : state,
        target_url: url,
        description: clip(description, 140),
      };
      await call('POST', `/statuses/${sha}`, status, signal);
    },

    comments: (number, signal) => call('GET', `/issues/${number}/comments`, undefined, signal),

    comment: (number, body, id, signal) =>
      id
        ? call('PATCH', `/issues/comments/${id}`, { body }, signal)
        : call('POST', `/issues/${number}/comments`, { body }, signal),

    async openPullRequest(request, signal) {
      try {
        return (await call<WirePull>('POST', '/pulls', { ...request, base: branch }, signal)).html_url;
      } catch (error) {
        const open = isFinal(error) && (await openFrom(request.head, signal));
        if (open) return open.html_url;
        throw error;
      }
    },

    openPullRequestFrom: async (head, signal) => (await openFrom(head, signal))?.number,
    closePullRequest: (number, signal) => call('PATCH', `/pulls/${number}`, { state: 'closed' }, signal),
    mayPush: async (signal) =>
      (await call<{ user_can_push: boolean }>('GET', `/branches/${encodeURIComponent(branch)}`, undefined, signal))
        .user_can_push,
    lacks: async (signal) =>
      (await call<{ permissions: { push: boolean } }>('GET', '', undefined, signal)).permissions.push
        ? undefined
        : 'the token cannot write to the repository',
    gitAuthorization: async () => basic('belay', access.token),
  };

  /** The pull request's other commits, newest first; none unless it was merged by rebasing. */
  async function rebasedBefore({ number }: PullRequest, tip: string, signal: AbortSignal): Promise<string[]> {
    const commits = await list<{ commit: { message: string; author: { email: string } } }>(
      `/pulls/${number}/commits`,
      signal,
    );
    const [newest, ...older] = commits.map(
      ({ commit }) => `${commit.author.email} ${commit.message.split('\n', 1)[0]?.trim().slice(0, 200)}`,
    );
    return newest === tip ? older : [];
  }
}
