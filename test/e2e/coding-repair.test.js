import { expect, onTestFinished, test } from 'vitest';
import { requireSandbox } from '../support/coding.js';
import { startGitea } from '../support/gitea.js';
import { eventually } from '../support/processes.js';
import { findProgram } from '../support/servers.js';
import { describeWith, passEvals, scratchProject } from '../support/start.js';

const describeWithGitea = await describeWith(() => Promise.all([findProgram('gitea'), requireSandbox()]));

describeWithGitea('fix forward, on a real Gitea', () => {
  test('a regression is rolled back, repaired in a pull request, and released when a person merges that', {
    timeout: 240_000,
  }, async () => {
    const gitea = await startGitea(await findProgram('gitea'));
    onTestFinished(gitea.stop);
    const api = (method, path, body) => gitea.api(method, `/repos/team/shop${path}`, body);
    const url = `${gitea.url}/team/shop.git`;
    // It can fix the regression only if it is shown which test failed, and the change.
    const agent = `grep -q cart "$BELAY_PROMPT" && rm "$(sed -n 's,^| +++ b/,,p' "$BELAY_PROMPT" | grep FAILS)"`;
    const project = scratchProject({
      env: { TOKEN: gitea.token },
      settings: { coding: { agent, autonomy: 'on-rails' } },
      policy: { without: ['no-pull-request'] },
      service: {
        repository: { url, poll: '500ms' },
        forge: { kind: 'gitea', url: gitea.url, token: '${TOKEN}' },
        ci: { checks: ['build'] },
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
    project.git('remote', 'set-url', 'origin', url.replace('//', `//team:${gitea.token}@`));
    project.git('push', '-q', 'origin', 'main');
    await passEvals(project);
    await project.up();
    const green = (sha) => api('POST', `/statuses/${sha}`, { context: 'build', state: 'success' });

    const bad = project.merge({ FAILS: 'cart\n', feature: 'new' });
    await green(bad);
    expect(await project.ended(bad, 100_000)).toMatchObject({ status: 'rolled-back' });
    expect(project.running('production')).toBe(project.first);

    const isRepair = ({ head }) => head.ref.startsWith('belay/repair-shop');
    const {
      number,
      head,
      html_url: link,
    } = await eventually('the repair', async () => (await api('GET', '/pulls')).find(isRepair), 100_000);
    const repair = async () => (await project.api('/runs?service=coding')).at(-1);
    expect((await repair()).status).toBe('running');
    await green(head.sha);
    await eventually('the coding run to end', async () => (await repair()).endedAt, 100_000);
    expect(await repair()).toMatchObject({ status: 'completed', reason: expect.stringContaining(link) });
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
