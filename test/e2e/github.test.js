import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { deliver, GitHub, REPOSITORY, TOKEN, WEBHOOK_SECRET } from '../support/github.js';
import { eventually } from '../support/processes.js';
import { environment } from '../support/project.js';
import { describeWithTemporal, start } from '../support/start.js';
import { keepsTheTargetContract } from '../support/target-contract.js';

const EXAMPLES = JSON.parse(readFileSync('node_modules/@octokit/webhooks-examples/api.github.com/index.json', 'utf8'));
const examplesOf = (event) => EXAMPLES.find(({ name }) => name === event).examples;
const ours = (event, action) =>
  examplesOf(event).find((payload) => payload.action === action && payload.repository?.full_name === REPOSITORY);

async function onGitHub({ poll = '100ms', asApp = false, ...service } = {}) {
  const github = await new GitHub().listen();
  const access = asApp ? { app: { id: 42, privateKey: '${KEY}' } } : { token: '${TOKEN}' };
  const forge = { kind: 'github', url: github.url, repository: REPOSITORY, webhookSecret: '${SECRET}', ...access };
  const project = await start({
    env: { TOKEN, KEY: github.privateKey, SECRET: WEBHOOK_SECRET },
    service: { repository: { url: '../shop.git', poll }, forge, ci: { checks: ['build'] }, ...service },
  });
  onTestFinished(() => {
    github.close();
    expect(github.faults).toEqual([]);
  });
  /** The forge knows of a merge before anyone can fetch it. */
  const merge = (files = { app: String(Math.random()) }, { green = true, ...pull } = {}) => {
    project.git('pull', '-q', '--rebase', 'origin', 'main');
    const sha = project.commit(files, 'Improve the shop');
    github.merged([sha], pull);
    if (green) github.check(sha, 'build', 'success');
    project.git('push', '-q', 'origin', 'main');
    return sha;
  };
  return { github, project, merge };
}

describeWithTemporal('GitHub', () => {
  test('webhooks start and wake a release, which reports deployments and one comment on each pull request', async () => {
    const { github, project, merge } = await onGitHub({ poll: '1h', asApp: true });
    // A rebase of two commits, then a squash from a merge queue that lands with it.
    github.merged([project.commit({ a: '' }, 'One'), project.commit({ b: '' }, 'Two')]);
    github.comments.push(...Array.from({ length: 130 }, (_, id) => ({ id: 1000 + id, number: 1, body: 'LGTM' })));
    const sha = merge({ c: '' }, { green: false });

    for (const options of [{ secret: 'forged' }, { secret: null }])
      expect(await deliver(project.url, 'pull_request', ours('pull_request', 'closed'), options)).toBe(401);
    const oversized = deliver(project.url, 'push', { ...ours('push'), padding: 'x'.repeat(26 * 2 ** 20) });
    expect(await oversized.catch(() => 413)).toBe(413);
    await setTimeout(300);
    expect(await project.api('/runs')).toEqual([]);

    expect(await deliver(project.url, 'pull_request', ours('pull_request', 'closed'), { form: true })).toBe(202);
    const { id } = await project.runOf(sha, 'running');
    github.check(sha, 'build', 'success');
    await deliver(project.url, 'check_run', ours('check_run', 'completed'));
    expect(await project.ended(sha)).toMatchObject({ status: 'released' });

    const comments = () => github.comments.filter(({ body }) => body !== 'LGTM');
    await eventually('the comments', () => comments().length === 2);
    expect(comments()).toMatchObject(
      [2, 1].map((number) => ({ number, body: expect.stringContaining('**released**') })),
    );
    expect(github.deployments).toMatchObject(
      ['staging', 'production'].map((environment) => ({ environment, ref: sha, states: ['in_progress', 'success'] })),
    );

    // Every published example is answered, and none starts another run.
    for (const event of [
      'ping',
      'push',
      'pull_request',
      'check_run',
      'check_suite',
      'status',
      'merge_group',
      'workflow_run',
    ]) {
      for (const payload of examplesOf(event)) expect(await deliver(project.url, event, payload)).toBe(202);
    }
    expect(await project.api('/runs')).toMatchObject([{ id }]);
  });

  test('CI is the latest result of each named check, on any page', async () => {
    const { github, project, merge } = await onGitHub({
      ci: { checks: ['build', 'test', 'legacy/ci'], timeout: '1s' },
    });
    const outcomeWith = async (arrange) => {
      const sha = merge(undefined, { green: false });
      for (let index = 0; index < 120; index++) github.check(sha, `other ${index}`, 'failure');
      github.statuses.push({ sha, context: 'legacy/ci', state: 'success' });
      github.check(sha, 'build', 'success');
      arrange(sha);
      const { status, reason } = await project.ended(sha);
      return `${status}: ${reason}`;
    };
    expect(await outcomeWith(() => {})).toMatch(/^refused: .*after 1s, test: never appeared/);
    expect(await outcomeWith((sha) => github.check(sha, 'test', 'cancelled'))).toMatch(/^refused: .*test: cancelled/);
    expect(await outcomeWith((sha) => github.check(sha, 'test', 'skipped'))).toMatch(/^refused: .*test: skipped/);
    const failedThenPassed = (workflow) => (sha) => {
      github.check(sha, 'test', 'failure');
      github.check(sha, 'test', 'success', { suite: 2, workflow });
    };
    expect(await outcomeWith(failedThenPassed(2))).toMatch(/^refused: .*test: failure/);
    expect(await outcomeWith(failedThenPassed(1))).toMatch(/^released/);
  });

  test('rate limits and outages delay a release and its reports, and a halt does not wait for them', async () => {
    const { github, project, merge } = await onGitHub();
    const reset = String(Math.floor(Date.now() / 1000) + 1);
    github.mishaps.push(
      ['/pulls', 502],
      ['/pulls', 403, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset }, 'API rate limit exceeded'],
      ['/check-runs', 429, { 'retry-after': '1' }],
      ['POST /deployments', 500],
      ['POST /issues', 502, {}, undefined, true],
    );
    expect(await project.ended(merge())).toMatchObject({ status: 'released' });
    await eventually('the reports', () => github.mishaps.length === 0 && github.deployments[1]?.states.length === 2);
    await setTimeout(1500);
    expect(github.comments).toHaveLength(1);

    github.mishaps.push(['/pulls', 403, {}, 'You have exceeded a secondary rate limit']);
    const sha = merge();
    await eventually('the limit', () => github.mishaps.length === 0);
    await project.api('/halt', { scope: { all: true } });
    await project.runOf(sha, 'halted');
  });

  test("a commit without a merged pull request asks, even under Belay's own name", async () => {
    const { github, project, merge } = await onGitHub();
    project.commit({ backdoor: '' }, 'Deploy\n\nBelay-Action: shop-1/1');
    project.git('-c', 'user.email=belay@localhost', 'commit', '-q', '--amend', '--no-edit');
    const pushed = project.git('rev-parse', 'HEAD');
    github.merged([pushed], { base: 'another-branch' });
    merge();
    const { reasons, evidence } = await project.approval();
    expect(reasons).toMatchObject([{ rule: 'no-pull-request' }]);
    expect(evidence[0][1]).toContain(`without a pull request: ${pushed.slice(0, 7)}`);
  });

  test('after a production rollback a revert is offered, and test names in the comment stay text', async () => {
    const { github, project, merge } = await onGitHub();
    project.hook('smoke', `[ "$BELAY_ENVIRONMENT" = staging ] || { echo '@everyone \`[x](y)' >&2; exit 1; }`);
    const sha = merge({ feature: 'bad' });
    await project.ended(sha);
    const { body } = await eventually('the comment', () => github.comments[0]);
    expect(body).toContain('Revert: https://github.example/pull/99');
    expect(body.replace(/`[^`]*`/g, '')).not.toContain('@everyone');

    const changed = project.git('--git-dir', project.origin, 'diff', '--name-status', 'main', github.opened.head);
    expect(changed).toBe('D\tfeature');
    const production = github.deployments.filter(({ environment }) => environment === 'production');
    expect(production).toMatchObject([
      { ref: sha, states: ['in_progress', 'failure'] },
      { ref: project.first, states: ['success'] },
    ]);
  });
});

describeWithTemporal('the github-actions target', () => {
  async function withWorkflow(service) {
    const target = {
      kind: 'github-actions',
      workflow: 'deploy.yml',
      inputs: { commit: '{sha}', to: '{environment}' },
      deploy: undefined,
    };
    const setup = await onGitHub({ environments: [environment('production', { target })], ...service });
    const finish = (run, conclusion = 'success') => {
      if (conclusion === 'success') setup.project.setRunning(run.inputs.to, run.inputs.commit);
      Object.assign(run, { status: 'completed', conclusion });
    };
    return {
      ...setup,
      finish,
      dispatched: () =>
        eventually('a dispatch', () => setup.github.workflowRuns.find(({ status }) => status !== 'completed')),
    };
  }

  keepsTheTargetContract(async () => {
    const { github, project, merge, finish } = await withWorkflow({ ci: './ci.sh' });
    const sabotaged = new Map();
    github.onDispatch = (run) =>
      sabotaged.get(run.inputs.commit) === 'hang' ||
      finish(run, sabotaged.has(run.inputs.commit) ? 'failure' : 'success');
    return {
      project,
      merge,
      sabotage: (sha, how) => sabotaged.set(sha, how),
      running: () => project.running('production'),
    };
  });

  test('dispatches once and follows the run, through a lost answer and a restart', async () => {
    const { github, project, merge, finish, dispatched } = await withWorkflow();
    github.mishaps.push(['/dispatches', 502, {}, undefined, true]);
    const sha = merge();
    const run = await dispatched();
    await project.down('SIGKILL');
    await project.up();
    finish(run);
    expect(await project.ended(sha)).toMatchObject({ status: 'released' });
    expect(github.workflowRuns).toMatchObject([{ ref: 'main', inputs: { commit: sha, to: 'production' } }]);
    expect(await project.json('doctor')).toContainEqual({
      what: 'shop: production',
      ok: true,
      says: `it runs ${sha.slice(0, 7)}`,
    });
  });

  test('rolls back a failed run by dispatching the earlier commit, and cancels on a halt, on an older server too', async () => {
    const { github, project, merge, finish, dispatched } = await withWorkflow();
    github.isOld = true;
    github.onDispatch = (run) => finish(run, run.inputs.commit === project.first ? 'success' : 'failure');
    expect(await project.ended(merge())).toMatchObject({
      status: 'rolled-back',
      reason: expect.stringContaining('ended in failure'),
    });

    github.onDispatch = () => {};
    merge();
    await project.api(`/approvals/${(await project.approval()).id}/approve`, {});
    const run = await dispatched();
    await eventually('Belay to follow it', () => github.followed === run.id);
    expect((await project.belay('halt', '--all')).stdout).toContain('was cancelled');
    expect(run.conclusion).toBe('cancelled');
  });
});
