import type { Octokit } from 'octokit';
import { messageOf } from '../../domain/errors.ts';
import { allPages, HttpError, patiently, retryAfter } from '../http.ts';

export interface GitHubAccess {
  /** The API's root. */
  url: string;
  repository: string;
  token?: string;
  app?: { id: string; privateKey: string };
  /** Told of each short-lived token, so that it can be redacted. */
  onSecret(secret: string): void;
}

/** Later versions drop fields that Belay reads. */
const API_VERSION = '2022-11-28';
const PAGE = 100;

/** GitHub's REST API for one repository. Octokit's own waits are off, because a halt could not interrupt them. */
export class GitHubApi {
  private readonly place: { owner: string; repo: string };
  private client?: Promise<Octokit>;

  constructor(private readonly access: GitHubAccess) {
    const [owner = '', repo = ''] = access.repository.split('/');
    this.place = { owner, repo };
  }

  get owner(): string {
    return this.place.owner;
  }

  /** `route` is a method and a path below the repository. */
  async call<T>(route: string, parameters: Record<string, unknown>, signal: AbortSignal): Promise<T> {
    return (await this.send(route, parameters, signal)).data;
  }

  /** Where a download is. That is another host, which must not be sent the credentials. */
  async locate(route: string, parameters: Record<string, unknown>, signal: AbortSignal): Promise<string> {
    const { location } = (await this.send(route, parameters, signal, 'manual')).headers;
    if (!location) throw new Error(`GitHub gave no address in its answer to ${route}`);
    return location;
  }

  private send(route: string, parameters: Record<string, unknown>, outer: AbortSignal, redirect?: 'manual') {
    const request = async (signal: AbortSignal) => {
      try {
        const octokit = await untilAborted(this.connect(), signal);
        const options = {
          ...this.place,
          ...parameters,
          headers: { 'x-github-api-version': API_VERSION },
          request: { signal, redirect },
        };
        return await untilAborted(octokit.request(route.replace(' ', ' /repos/{owner}/{repo}'), options), signal);
      } catch (error) {
        throw asHttpError(route, error);
      }
    };
    return patiently(request, outer, !route.startsWith('POST'));
  }

  /** `key` names the list, in answers that wrap it. */
  list<T>(route: string, parameters: Record<string, unknown>, signal: AbortSignal, key?: string): Promise<T[]> {
    return allPages(PAGE, async (page) => {
      const answer = await this.call<T[] & Record<string, T[]>>(route, { ...parameters, per_page: PAGE, page }, signal);
      return key ? (answer[key] ?? []) : answer;
    });
  }

  async token(): Promise<string> {
    const { token } = (await (await this.connect()).auth({ type: 'installation' })) as { token: string };
    this.access.onSecret(token);
    return token;
  }

  /** Only an App is told what it may do. */
  async appPermissions(): Promise<Record<string, string> | undefined> {
    return ((await (await this.connect()).auth({ type: 'installation' })) as { permissions?: Record<string, string> })
      .permissions;
  }

  private connect(): Promise<Octokit> {
    this.client ??= this.signIn().catch((error) => {
      this.client = undefined;
      throw error;
    });
    return this.client;
  }

  private async signIn(): Promise<Octokit> {
    const { App, Octokit } = await import('octokit');
    const { url: baseUrl, token, app } = this.access;
    const log = { debug() {}, info() {}, warn() {}, error() {} };
    const Plain = Octokit.defaults({
      baseUrl,
      log,
      userAgent: 'belay',
      throttle: { enabled: false },
      retry: { enabled: false },
    });
    if (!app) return new Plain({ auth: token });
    const asApp = new App({ appId: app.id, privateKey: app.privateKey, Octokit: Plain });
    const { data } = await asApp.octokit.request('GET /repos/{owner}/{repo}/installation', this.place);
    return asApp.getInstallationOctokit(data.id);
  }
}

/** Signing in makes requests of its own, which take no signal. */
const untilAborted = <T>(work: Promise<T>, signal: AbortSignal): Promise<T> =>
  new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason);
    signal.addEventListener('abort', () => reject(signal.reason));
    work.then(resolve, reject);
  });

function asHttpError(route: string, error: unknown): unknown {
  const { status, response } = error as { status?: number; response?: { headers: Record<string, string | undefined> } };
  if (!status || !response) return error;
  const { headers } = response;
  const isSpent = headers['x-ratelimit-remaining'] === '0';
  // A secondary limit has no header of its own, only its message.
  const isLimit =
    status === 429 || (status === 403 && (isSpent || headers['retry-after'] || /rate limit/i.test(messageOf(error))));
  const seconds =
    headers['retry-after'] ??
    (isSpent ? Math.max(1, Number(headers['x-ratelimit-reset']) - Date.now() / 1000) : undefined);
  return new HttpError(
    `GitHub answered ${status} to ${route}: ${messageOf(error)}`,
    status,
    isLimit ? retryAfter(seconds) : undefined,
  );
}
