// What every kind of target must do, seen from outside.
import { expect, test } from 'vitest';
import { eventually } from './processes.js';

/**
 * `setUp` starts a Belay with one environment on `project.first`, and returns it with `running()`, which says what is
 * really there, and `sabotage(sha, 'fail' | 'hang')`.
 */
export function keepsTheTargetContract(setUp) {
  test('keeps the target contract: it reports the version, deploys, fails, is halted, and goes back', {
    timeout: 90_000,
  }, async () => {
    const { project, running, sabotage, merge = (files) => project.merge(files) } = await setUp();
    const live = async () => (await project.api('/status'))[0].environments[0].live;
    await eventually('the first version', async () => (await live()) === project.first);
    const sabotaged = async (how) => {
      const ci = project.pauseAt('ci');
      const sha = merge({ [how]: '' });
      await sabotage(sha, how);
      ci.go();
      return sha;
    };

    const good = merge({ good: '' });
    expect(await project.ended(good)).toMatchObject({ status: 'released' });
    expect([await live(), await running()]).toEqual([good, good]);

    expect(await project.ended(await sabotaged('fail'))).toMatchObject({ status: 'rolled-back' });
    expect(await running()).toBe(good);

    const { id } = await project.runOf(await sabotaged('hang'));
    await project.api(`/approvals/${(await project.approval()).id}/approve`, {});
    await eventually('the deploy', async () =>
      (await project.api(`/runs/${id}`)).story.at(-1).text.startsWith('deploy'),
    );
    expect((await project.json('halt', id, '--restore')).runs).toMatchObject([
      { status: 'halted', reason: expect.stringContaining('is back on') },
    ]);
    expect(await running()).toBe(good);

    expect((await project.belay('rollback', '--service', 'shop')).code).toBe(0);
    expect([await live(), await running()]).toEqual([project.first, project.first]);
  });
}
