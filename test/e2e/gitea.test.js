import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { findTemporal } from '../../main/temporal-program.ts';
import { startGitea } from '../support/gitea.js';
import { eventually } from '../support/processes.js';
import { findProgram, serve } from '../support/servers.js';
import { describeWith, passEvals, scratchProject } from '../support/start.js';

const describeWithGitea = await describeWith(() => Promise.all([findProgram('gitea'), findTemporal(() => {})]));

describeWithGitea('a real Gitea', () => {
  let gitea;
  beforeAll(async () => {
    gitea = await startGitea(await findProgram('gitea'));
  }, 120_000);
  afterAll(() => gitea?.stop());

  /** Webhooks pass through a relay, which delivers each as many times as asked. */
  async function onGitea(name, { deliveries, poll }) {
    const api = (method, path, body) => gitea.api(method, `/repos/team/${name}${path}`, body);
    const url = `${gitea.url}/team/${name}.git`;
    const forge = { kind: 'gitea', url: gitea.url, token: '${TOKEN}', webhookSecret: '${SECRET}' };
    const project = scratchProject({
      env: { TOKEN: gitea.token, SECRET: 'the-webhook-secret' },
      service: { repository: { url, poll }, forge, ci: { checks: ['build', 'test'] } },
    });
    await gitea.api('POST', '/user/repos', { name, private: true, default_branch: 'main' });
    project.git('remote', 'set-url', 'origin', url.replace('//', `//team:${gitea.token}@`));
    project.git('push', '-q', 'origin', 'main');
    await passEvals(project);
    await project.up();

    const answers = [];
    const relay = await serve(async ({ headers: { host: _, connection: __, ...headers }, raw }) => {
      for (let n = 0; n < deliveries; n++)
        answers.push(
          (await fetch(`${project.url}/webhooks/forge`, { method: 'POST', headers, body: raw }).catch(() => ({})))
            .status,
        );
      return [200, ''];
    });
    onTestFinished(relay.close);
    const config = { url: relay.url, content_type: 'json', secret: 'the-webhook-secret' };
    await api('POST', '/hooks', { type: 'gitea', active: true, events: ['push', 'pull_request', 'status'], config });

    const status = (sha, context, state) => api('POST', `/statuses/${sha}`, { context, state });
    async function merge(number, style) {
      await eventually('the merge', () =>
        api('POST', `/pulls/${number}/merge`, { Do: style }).then(
          () => true,
          () => false,
        ),
      );
      const { merge_commit_sha: sha } = await api('GET', `/pulls/${number}`);
      for (let n = 0; n < 12; n++) await status(sha, `other-${n}`, 'failure');
      await status(sha, 'test', 'pending');
      for (const context of ['build', 'test']) await status(sha, context, 'success');
      return sha;
    }
    async function mergePullRequest(style, ...commits) {
      project.git('fetch', '-q', 'origin');
      project.git('checkout', '-q', '-B', `${style}-change`, 'origin/main');
      for (const [index, files] of commits.entries()) project.commit(files, `Step ${index}`);
      project.git('push', '-q', 'origin', 'HEAD');
      const { number } = await eventually('the branch', () =>
        api('POST', '/pulls', { head: `${style}-change`, base: 'main', title: 'Improve the shop' }).catch(() => false),
      );
      return { number, sha: await merge(number, style) };
    }
    const commentsOn = (number) =>
      eventually('a comment', async () =>
        api('GET', `/issues/${number}/comments`).then((all) => all.length > 0 && all),
      );
    return { project, api, answers, merge, mergePullRequest, commentsOn };
  }

  test.each([
    ['arrives', 'merge', { deliveries: 1, poll: '1h' }],
    ['is lost', 'squash', { deliveries: 0, poll: '300ms' }],
    ['is sent twice', 'rebase', { deliveries: 2, poll: '1h' }],
  ])('the webhook %s: a pull request merged by %s is released once, and commented on', async (_, style, options) => {
    const { project, api, answers, mergePullRequest, commentsOn } = await onGitea(style, options);
    const { number, sha } = await mergePullRequest(style, { a: '' }, { b: '' }, { c: '' });

    expect(await project.approveAll(sha)).toMatchObject({ status: 'released', rules: [] });
    expect(await commentsOn(number)).toMatchObject([{ body: expect.stringContaining('**released**') }]);
    expect(project.deploys()).toEqual([`staging ${sha}`, `production ${sha}`]);
    expect(await project.api('/runs')).toHaveLength(1);
    expect([...new Set(answers)]).toEqual(options.deliveries > 0 ? [202] : []);
    const statuses = await api('GET', `/commits/${sha}/statuses?sort=highestindex`);
    expect([...statuses, ...(await api('GET', `/commits/${sha}/statuses?sort=leastindex`))]).toContainEqual(
      expect.objectContaining({ context: 'belay/production', status: 'success' }),
    );
  });

  test('a production rollback offers a revert, which is released when a person merges it', {
    timeout: 120_000,
  }, async () => {
    const { project, api, merge, mergePullRequest, commentsOn } = await onGitea('revert', {
      deliveries: 1,
      poll: '1h',
    });
    const bad = await mergePullRequest('merge', { 'FAILS.production': 'cart\n' });
    expect(await project.ended(bad.sha)).toMatchObject({ status: 'rolled-back' });
    const [{ body }] = await commentsOn(bad.number);
    const [revert] = await api('GET', '/pulls');
    expect(body).toContain(revert.html_url);

    const reverted = await merge(revert.number, 'squash');
    expect(await project.approveAll(reverted)).toMatchObject({
      status: 'released',
      rules: [
        ['after-rollback', 'hitl'],
        ['after-rollback', 'hitl'],
      ],
    });
    expect((await project.belay('doctor')).code).toBe(0);
  });
});
