// A stand-in for GitHub that holds Belay, and itself, to the OpenAPI description and to GitHub's known habits.
import { createHmac, generateKeyPairSync, verify } from 'node:crypto';
import { contractOf } from './github-contract.js';
import { serve } from './servers.js';

export const REPOSITORY = 'Codertocat/Hello-World';
export const TOKEN = 'ghp_standInToken';
export const WEBHOOK_SECRET = 'the-webhook-secret';

const OPEN_PULL = { number: 99, html_url: 'https://github.example/pull/99' };

export async function deliver(belayUrl, event, payload, { secret = WEBHOOK_SECRET, form = false } = {}) {
  const body = form ? new URLSearchParams({ payload: JSON.stringify(payload) }).toString() : JSON.stringify(payload);
  const headers = {
    'x-github-event': event,
    'content-type': form ? 'application/x-www-form-urlencoded' : 'application/json',
  };
  if (secret) headers['x-hub-signature-256'] = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;
  const response = await fetch(`${belayUrl}/webhooks/forge`, { method: 'POST', headers, body });
  await response.arrayBuffer();
  return response.status;
}

export class GitHub {
  pulls = [];
  checkRuns = [];
  statuses = [];
  suites = [];
  deployments = [];
  comments = [];
  workflowRuns = [];
  /** Answers to give instead of the next ones: `[route part, status, headers, message, actsAnyway]`. */
  mishaps = [];
  faults = [];
  /** An older Enterprise server. */
  isOld = false;
  onDispatch = () => {};
  /** Called before a commit's checks are read. */
  onLook = () => {};
  /** The headers of each request to the other host, where logs are kept. */
  downloads = [];
  #keys = generateKeyPairSync('rsa', { modulusLength: 2048 });
  #ids = 100;

  get privateKey() {
    return this.#keys.privateKey.export({ type: 'pkcs1', format: 'pem' });
  }

  async listen() {
    const { url, close } = await serve((request) => this.#answer(request));
    const storage = await serve(({ url: { pathname }, headers }) => {
      this.downloads.push(headers);
      const { log } = this.checkRuns.find(({ id }) => `/${id}` === pathname) ?? {};
      return log ? [200, log] : [404];
    });
    const closeBoth = () => [close(), storage.close()];
    return Object.assign(this, { url: `${url}/api/v3`, storage: storage.url, close: closeBoth });
  }

  merged(commits, { title = 'Improve the shop', login = 'octocat', base = 'main' } = {}) {
    const number = this.pulls.length + 1;
    this.pulls.push({
      number,
      title,
      commits,
      user: { login },
      base: { ref: base },
      merged_at: '2027-01-01T00:00:00Z',
      html_url: `https://github.example/pull/${number}`,
    });
    return number;
  }

  check(sha, name, conclusion, { suite = 1, workflow = 1, summary = null, annotations = [], log } = {}) {
    this.suites.push({ head_sha: sha, check_suite_id: suite, workflow_id: workflow });
    this.checkRuns = this.checkRuns.filter(
      (run) => !(run.head_sha === sha && run.name === name && run.check_suite.id === suite),
    );
    this.checkRuns.push({
      id: this.#ids++,
      head_sha: sha,
      name,
      conclusion,
      status: conclusion ? 'completed' : 'in_progress',
      check_suite: { id: suite },
      app: { id: 1, slug: 'github-actions' },
      output: { summary, annotations_count: annotations.length },
      annotations,
      log,
    });
  }

  #routes = {
    'GET ': () => [200, { permissions: { admin: false, pull: true, push: true } }],
    'GET /branches/{branch}': () => [200, { protected: false }],
    'GET /installation': () => [200, { id: 7 }],
    'GET /commits/{commit_sha}/pulls': ({ id, page }) => [
      200,
      page(this.pulls.filter(({ commits }) => commits?.includes(id))),
    ],
    'GET /commits/{ref}/check-runs': ({ id, page }) => {
      this.onLook(id);
      return [200, { check_runs: page(this.checkRuns.filter(({ head_sha }) => head_sha === id)) }];
    },
    'GET /check-runs/{check_run_id}/annotations': ({ id, page }) => [
      200,
      page(this.checkRuns.find((run) => run.id === Number(id)).annotations),
    ],
    'GET /actions/jobs/{job_id}/logs': ({ id }) => [302, undefined, { location: `${this.storage}/${id}` }],
    'GET /commits/{ref}/status': ({ id, page }) => [
      200,
      { state: 'pending', statuses: page(this.statuses.filter(({ sha }) => sha === id)) },
    ],
    'GET /actions/runs': ({ query, page }) => [
      200,
      { workflow_runs: page(this.suites.filter(({ head_sha }) => head_sha === query.get('head_sha'))) },
    ],
    'POST /deployments': ({ body }) => {
      if (body.auto_merge !== false) return [202, { message: 'Auto-merged main into topic-branch on deployment.' }];
      if (!body.required_contexts) return [409];
      this.deployments.push({ ...body, id: this.#ids, states: [] });
      return [201, { id: this.#ids++ }];
    },
    'POST /deployments/{deployment_id}/statuses': ({ id, body }) => {
      if (body.description.length > 140) this.faults.push('a description is over 140 characters');
      this.deployments.find((each) => each.id === Number(id)).states.push(body.state);
      return [201, { state: body.state }];
    },
    'GET /issues/{issue_number}/comments': ({ id, page }) => [
      200,
      page(this.comments.filter(({ number }) => number === Number(id))),
    ],
    'POST /issues/{issue_number}/comments': ({ id, body }) => [
      201,
      this.comments[this.comments.push({ id: this.#ids++, number: Number(id), ...body }) - 1],
    ],
    'PATCH /issues/comments/{comment_id}': ({ id, body }) => [
      200,
      Object.assign(
        this.comments.find((each) => each.id === Number(id)),
        body,
      ),
    ],
    'POST /pulls': ({ body }) => {
      if (this.opened?.head === body.head) return [422];
      this.opened = body;
      return [201, OPEN_PULL];
    },
    'GET /pulls': ({ query }) => [200, query.get('head').endsWith(`:${this.opened?.head}`) ? [OPEN_PULL] : []],
    'GET /actions/workflows/{workflow_id}': ({ id }) => (id === 'deploy.yml' ? [200, {}] : [404]),
    'GET /actions/workflows/{workflow_id}/runs': ({ page }) => [
      200,
      { workflow_runs: page(this.workflowRuns.toReversed()) },
    ],
    'POST /actions/workflows/{workflow_id}/dispatches': ({ body }) => {
      if (this.isOld && body.return_run_details) return [422];
      const run = {
        id: this.#ids++,
        status: 'in_progress',
        conclusion: null,
        html_url: 'https://github.example/run',
        ...body,
      };
      this.workflowRuns.push(run);
      this.onDispatch(run);
      return body.return_run_details ? [200, { workflow_run_id: run.id }] : [204];
    },
    'GET /actions/runs/{run_id}': ({ id }) => {
      this.followed = Number(id);
      return [200, this.workflowRuns.find((run) => run.id === Number(id))];
    },
    'POST /actions/runs/{run_id}/cancel': ({ id }) => {
      Object.assign(
        this.workflowRuns.find((run) => run.id === Number(id)),
        { status: 'completed', conclusion: 'cancelled' },
      );
      return [202, {}];
    },
  };

  #answer({ method, url, headers, raw }) {
    const path = url.pathname.replace('/api/v3', '');
    const credential = headers.authorization?.split(' ')[1] ?? '';
    if (`${method} ${path}` === 'POST /app/installations/7/access_tokens' && this.#isAppJwt(credential)) {
      return [
        201,
        { token: `ghs_${'x'.repeat(60)}`, expires_at: new Date(Date.now() + 3_600_000).toISOString(), permissions: {} },
      ];
    }
    const asApp = path.endsWith('/installation');
    if (!(asApp ? this.#isAppJwt(credential) : credential === TOKEN || credential.startsWith('ghs_')))
      return [401, { message: 'Bad credentials' }];

    const asked = `${method} ${path.replace(`/repos/${REPOSITORY}`, '')}`;
    const patternOf = (route) => new RegExp(`^${route.replace(/\{\w+\}/, '([^/]+)')}$`);
    const route = Object.keys(this.#routes).find((each) => patternOf(each).test(asked));
    if (!route) return this.faults.push(`no such route: ${asked}`) && [404, { message: 'Not Found' }];

    const contract = contractOf(route.replace(' ', ' /repos/{owner}/{repo}'));
    const body = raw.length > 0 ? JSON.parse(raw) : undefined;
    const query = url.searchParams;
    const faults = contract.requestFaults(query, body);
    if (!asApp && headers['x-github-api-version'] !== '2022-11-28') faults.push('the API version is not pinned');

    const size = Math.min(100, Number(query.get('per_page') ?? 30));
    const page = (items) => items.slice((Number(query.get('page') ?? 1) - 1) * size).slice(0, size);
    const act = () => this.#routes[route]({ id: patternOf(route).exec(asked)[1], query, body, page });
    if (asked.includes(this.mishaps[0]?.[0])) {
      const [, status, mishapHeaders, message, actsAnyway] = this.mishaps.shift();
      if (actsAnyway) act();
      return [status, { message: message ?? 'Server Error' }, mishapHeaders];
    }
    const [status, given, answerHeaders] = act();
    const answer = status < 400 ? contract.answer(status, given) : { body: { message: 'Refused' }, faults: [] };
    this.faults.push(...[...faults, ...answer.faults].map((fault) => `${route}: ${fault}`));
    return [status, answer.body, answerHeaders];
  }

  #isAppJwt(jwt) {
    const [header, claims, signature = ''] = jwt.split('.');
    if (
      !verify('sha256', Buffer.from(`${header}.${claims}`), this.#keys.publicKey, Buffer.from(signature, 'base64url'))
    )
      return false;
    const { iss, exp } = JSON.parse(Buffer.from(claims, 'base64url'));
    return String(iss) === '42' && exp * 1000 - Date.now() <= 600_000;
  }
}
