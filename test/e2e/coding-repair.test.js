import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { giteaForge } from '../../activities/forges/gitea.ts';
import { requireSandbox } from '../support/coding.js';
import { scriptedRunner, startGitea } from '../support/gitea.js';
import { eventually } from '../support/processes.js';
import { findProgram } from '../support/servers.js';
import { describeWith, passEvals, scratchProject } from '../support/start.js';

const describeWithGitea = await describeWith(() => Promise.all([findProgram('gitea'), requireSandbox()]));

/** By its path, it leaves out the revert that Belay offers. */
const WORKFLOW = `name: CI
on: { pull_request: { paths: [belay-progress.md] } }
jobs: { build: { runs-on: scripted, steps: [{ run: make }] } }
`;
const BUILD = 'CI / build (push)';

describeWithGitea('fix forward, on a real Gitea', () => {
  test('a regression is rolled back, repaired in a pull request until its CI is green, and released when a person merges that', {
    timeout: 240_000,
  }, async () => {
    const gitea = await startGitea(await findProgram('gitea'));
    onTestFinished(gitea.stop);
    const api = (method, path, body) => gitea.api(method, `/repos/team/shop${path}`, body);
    const url = `${gitea.url}/team/shop.git`;
    // It can fix the regression only if it is shown which test failed, and the change.
    const fix = `grep -q cart "$BELAY_PROMPT" && rm "$(sed -n 's,^| +++ b/,,p' "$BELAY_PROMPT" | grep FAILS)"`;
    const agent = `if [ -f FAILS ]; then ${fix}; else grep '^| lint' "$BELAY_PROMPT" > seen; fi`;
    const project = scratchProject({
      files: { '.gitea/workflows/ci.yml': WORKFLOW },
      env: { TOKEN: gitea.token, SECRET: 'the-webhook-secret' },
      settings: { coding: { agent, autonomy: 'on-rails' } },
      policy: { without: ['no-pull-request'] },
      service: {
        repository: { url, poll: '1h' },
        forge: { kind: 'gitea', url: gitea.url, token: '${TOKEN}', webhookSecret: '${SECRET}' },
        ci: { checks: [BUILD] },
        repair: { check: 'test ! -f FAILS' },
        environments: [
          {
            name: 'production',
            smoke: { run: './smoke.sh', junit: 'reports/*.xml' },
            target: { kind: 'command', deploy: './deploy.sh', version: './version.sh' },
          },
        ],
      },
    });
    await gitea.api('POST', '/user/repos', { name: 'shop', private: true, default_branch: 'main' });
    // It does nothing, and starts Gitea's program for each push.
    rmSync(join(gitea.gitDirOf('shop'), 'hooks/update'));
    project.git('remote', 'set-url', 'origin', url.replace('//', `//team:${gitea.token}@`));
    project.git('push', '-q', 'origin', 'main');
    await passEvals(project);
    await project.up();
    const config = { url: `${project.url}/webhooks/forge`, content_type: 'json', secret: project.env.SECRET };
    await api('POST', '/hooks', { type: 'gitea', active: true, events: ['push', 'status'], config });
    const green = (sha) => api('POST', `/statuses/${sha}`, { context: BUILD, state: 'success' });

    const cancelled = { context: 'build', state: 'failure', description: 'Has been cancelled' };
    await api('POST', `/statuses/${project.first}`, cancelled);
    const forge = giteaForge({ ...gitea, repository: 'team/shop' }, 'main', String);
    expect(await forge.checks(project.first, new AbortController().signal)).toMatchObject([{ state: 'void' }]);

    const bad = project.merge({ FAILS: 'cart\n', feature: 'new' });
    await green(bad);
    expect(await project.ended(bad, 100_000)).toMatchObject({ status: 'rolled-back' });
    expect(project.running('production')).toBe(project.first);

    const work = await scriptedRunner(gitea, 'team/shop');
    const repair = async () => (await project.api('/runs?service=coding')).at(-1);
    const tested = new Set();
    async function firstFails(sha) {
      expect((await repair()).status).toBe('running');
      return tested.add(sha).size === 1 ? ['failure', `lint failed as ${gitea.token}`] : ['success', 'all is well'];
    }
    await eventually('the repair', async () => (await work(firstFails)) ?? (await repair())?.endedAt, 100_000);
    const pulls = (await api('GET', '/pulls')).filter(({ head }) => head.ref.startsWith('belay/repair-shop'));
    const [{ number, head, html_url: link }] = pulls;
    const ended = await repair();
    expect(ended).toMatchObject({ status: 'completed', reason: expect.stringContaining(link) });
    project.git('fetch', '-q', 'origin', head.ref);
    const commit = project.git('rev-list', `${bad}..FETCH_HEAD`);
    expect([pulls.length, ...tested]).toEqual([1, expect.any(String), commit]);
    expect((await project.api(`/work/${ended.id}`)).tasks).toMatchObject([{ failures: 1, commit }]);
    expect(project.git('show', `${commit}:seen`)).toBe('| lint failed as [redacted]');
    expect((await api('GET', '/branches/main')).commit.id).toBe(bad);

    await eventually(
      'the merge',
      () =>
        api('POST', `/pulls/${number}/merge`, { Do: 'merge' }).then(
          () => true,
          () => false,
        ),
      100_000,
    );
    const { merge_commit_sha: fixed } = await api('GET', `/pulls/${number}`);
    await green(fixed);
    expect(await project.approveAll(fixed)).toMatchObject({ status: 'released' });
    expect(project.running('production')).toBe(fixed);
  });
});
