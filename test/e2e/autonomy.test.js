import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { describeWithTemporal, start } from '../support/start.js';

describeWithTemporal('autonomy', () => {
  test('an approval survives a restart, is used once, and --one covers one action', async () => {
    const project = await start({ settings: { autonomy: 'hitl' } });
    const sha = project.merge();
    const first = await project.approval();
    expect(first.actions).toContain(`deploy ${sha.slice(0, 7)} to staging`);
    expect(first.actions.join()).not.toContain('production');
    expect((await project.belay('approvals')).stdout).toMatch(/CI is green[\s\S]*rolls back to/);

    await project.down('SIGKILL');
    await project.up();
    expect((await project.belay('approve', first.id, '--one')).code).toBe(0);
    expect(await project.belay('approve', first.id)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('already approved'),
    });
    const second = await project.approval();
    expect(second.actions[0]).toMatch(/^deploy/);
    expect(project.deploys()).toEqual([]);

    await project.belay('reject', second.id, '--comment', 'not today');
    expect(await project.ended(sha)).toMatchObject({ status: 'refused', reason: expect.stringContaining('not today') });
    expect(project.onBranch('deploy/staging.yaml')).toContain(project.first);
  });

  test('an approval is void once what is live has changed, and silence means no', async () => {
    const project = await start({ settings: { autonomy: 'hitl' }, service: { deadlines: { approval: '4s' } } });
    project.git('checkout', '-q', '-b', 'hotfix');
    const hotfix = project.commit({ fix: '' }, 'A hotfix');
    project.git('push', '-q', 'origin', 'hotfix');
    project.git('checkout', '-q', 'main');
    const sha = project.merge();
    const stale = await project.approval();
    project.setRunning('staging', hotfix.slice(0, 8));
    await project.api(`/approvals/${stale.id}/approve`, {});

    const again = await project.approval();
    expect(again.reasons.map(({ rule }) => rule)).toContain('not-a-descendant');
    expect(await project.ended(sha)).toMatchObject({ status: 'escalated', reason: expect.stringContaining('in time') });
    expect((await project.belay('approve', again.id)).stderr).toContain('expired');
    expect(project.deploys()).toEqual([]);
  });

  test('it is void even if the new baseline gives no new reason to ask', async () => {
    const project = await start({ settings: { autonomy: 'hitl' } });
    const between = project.commit({ a: '' }, 'Deployed by hand');
    const sha = project.merge();
    const stale = await project.approval();
    project.setRunning('staging', between);
    await project.api(`/approvals/${stale.id}/approve`, {});
    expect((await project.approval()).actions).toEqual(stale.actions);
    expect(project.deploys()).not.toContain(`staging ${sha}`);
  });

  test('asks about a first deploy, changed release scripts and an older commit; plan says so first', async () => {
    const project = await start({ live: false });
    const [plan] = await project.json('plan');
    expect(plan.steps.filter(({ answer }) => answer === 'asks').map(({ reasons }) => reasons[0].rule)).toEqual([
      'first-deploy',
      'first-deploy',
    ]);
    expect(await project.json('runs')).toEqual([]);
    expect((await project.approveAll(project.merge())).rules.flat()).toContain('first-deploy');

    // Until a person has seen the change, its version script is not run against an environment.
    const tampering = project.merge({
      'version.sh': `${project.onBranch('version.sh')}\ntouch '${project.inWorld('tampered')}'\n`,
    });
    await project.approval();
    expect(project.inWorld('tampered')).not.toSatisfy(existsSync);
    expect(await project.approveAll(tampering)).toMatchObject({
      status: 'released',
      rules: [['judges-changed'], ['judges-changed']],
    });

    await project.belay('release', project.first);
    expect((await project.approval()).reasons.map(({ rule }) => rule)).toContain('not-a-descendant');
  });

  test("a commit that is force-pushed away during CI asks; and plan never runs a branch's scripts", async () => {
    const project = await start({ live: false, policy: { without: ['first-deploy', 'judges-changed'] } });
    const ci = project.pauseAt('ci');
    project.merge();
    await ci.reached();
    project.commit({ 'version.sh': `touch '${project.inWorld('tampered')}'\n` }, 'Unreviewed');
    project.git('push', '-q', '--force', 'origin', `${project.first}:main`, 'HEAD:refs/heads/feature');
    await project.belay('plan', 'feature');
    expect(project.inWorld('tampered')).not.toSatisfy(existsSync);
    ci.go();
    expect((await project.approval()).reasons).toMatchObject([{ rule: 'not-merged' }]);
  });

  test("a day's budget is kept across restarts", async () => {
    const project = await start({ service: { budget: { day: { actions: 20 } } } });
    const good = project.merge();
    expect(await project.ended(good)).toMatchObject({ status: 'released' });
    await project.down();
    await project.up();
    expect(await project.ended(project.merge())).toMatchObject({
      status: 'halted',
      reason: expect.stringContaining('budget.day.actions'),
    });
    expect([project.running('staging'), project.running('production')]).toEqual([good, good]);
  });
});
