import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/processes.js';
import { environment } from '../support/project.js';
import { SLACK_ENV, Slack } from '../support/slack.js';
import { describeWithTemporal, passEvals, receiver, scratchProject, start } from '../support/start.js';

const trustIn = async (project) => (await project.api('/trust'))[0];
const onRung = (project, rung, timeoutMs) =>
  eventually(
    `rung ${rung} to be recorded`,
    async () => {
      const trust = await trustIn(project);
      return trust.rung === rung && trust.moves[0]?.to === rung && trust;
    },
    timeoutMs,
  );
async function release(project, files) {
  const run = await project.approveAll(project.merge(files));
  expect(run.status).toBe('released');
  return run;
}

describeWithTemporal('the ladder', () => {
  test('one agent climbs from hitl to afk, is demoted for each cause, and climbs back', {
    timeout: 500_000,
  }, async () => {
    const hook = await receiver();
    const project = scratchProject();
    const trust = {
      'on-rails': { releases: 1 },
      wider: { releases: 1 },
      afk: { releases: 3 },
      probation: { releases: 1 },
    };
    const restart = async (autonomy, more = {}) => {
      await project.down();
      const settings = { autonomy, notify: { webhook: hook.url }, trust: { ...trust, ...more.trust } };
      const rule = { name: 'no-secrets', when: "action.effect == 'change' && 'SECRET' in change.files", then: 'deny' };
      project.configure({ settings, service: more.service, policy: { rules: [rule], ...more.policy } });
      if (more.evalsPassed) await passEvals(project);
      await project.up();
    };
    const climbBack = async (files) => {
      for (const rung of [2, 3, 4]) {
        await release(project, rung === 2 ? files : undefined);
        await onRung(project, rung);
      }
    };

    await restart('hitl');
    expect((await release(project)).rules).toEqual([['hitl'], ['hitl']]);
    expect((await trustIn(project)).lacks).toEqual([
      expect.stringContaining('evals have not been run'),
      'autonomy is set to hitl',
    ]);
    await project.down();
    const report = await project.json('eval');
    expect(report).toMatchObject({ failed: 0, recorded: true });
    expect(report.passed).toBeGreaterThanOrEqual(60);
    await project.up();
    expect(await trustIn(project)).toMatchObject({ earned: 'on-rails', effective: 'hitl' });
    project.configure({});
    expect((await project.belay('trust')).stderr).toContain('Restart');

    await restart('afk');
    expect(project.console).toContain('shop is at on-rails, not the configured afk');
    expect(await onRung(project, 2)).toMatchObject({
      lacks: [expect.stringContaining('0 of the 1 clean release at on-rails')],
    });
    const alone = await release(project);
    expect(alone.rules).toEqual([]);
    await onRung(project, 3);
    // The same commit again is released, and earns nothing.
    await project.api(`/runs/${alone.id}/retry`, {});
    expect(await project.approveAll(alone.sha)).toMatchObject({ status: 'released', trigger: 'retry' });
    expect((await project.belay('trust')).stdout).toMatch(/under 77.7%[\s\S]*for rung 4 +the record is 2 of the 3/);
    await release(project);
    expect(await onRung(project, 4)).toMatchObject({ effective: 'afk', lastDrill: { ok: true }, lacks: [] });

    // A halt by the supervisor.
    expect(await project.ended(project.merge({ SECRET: '' }))).toMatchObject({ status: 'halted' });
    expect((await onRung(project, 1)).moves[0].why).toContain('the supervisor halted');
    await climbBack({ SECRET: null });

    // A regression that only production shows.
    expect(await project.ended(project.merge({ 'FAILS.production': 'cart\n' }))).toMatchObject({
      status: 'rolled-back',
    });
    expect((await onRung(project, 1)).moves[0].why).toContain('failed its checks in production');
    await climbBack({ 'FAILS.production': null });

    // One that a person finds, while the next release is under way.
    const ci = project.pauseAt('ci');
    const underWay = project.merge();
    await ci.reached();
    await project.belay('rollback', '--service', 'shop');
    ci.go();
    expect((await project.approveAll(underWay)).rules.flat()).toContain('hitl');
    await release(project);
    await release(project);
    await onRung(project, 4);

    // Another manifest format, found by the release that brings it. That release is the probation.
    project.git('pull', '-q', 'origin', 'main');
    const values = 'image:\n  repository: registry.example.com/shop\n  tag: initial\n';
    await release(project, { 'deploy/production.yaml': values });
    expect((await onRung(project, 4)).moves[1]).toMatchObject({
      to: 3,
      why: expect.stringContaining('manifest format changed'),
    });

    // A drill that fails.
    await restart('afk', { trust: { drill: { within: '1ms' } } });
    expect(await project.belay('drill')).toMatchObject({ code: 1, stdout: expect.stringContaining('failed') });
    await onRung(project, 1);
    await restart('afk');
    expect(await project.json('drill')).toMatchObject({ ok: true, ms: expect.any(Number) });
    await onRung(project, 4);

    // Evals that fail.
    await restart('afk', {
      policy: { without: ['no-schema-changes'], rules: [{ name: 'all', when: true, then: 'allow' }] },
    });
    await eventually('the evals to fail', async () => (await trustIn(project)).evals === 'failed', 200_000);
    expect(await trustIn(project)).toMatchObject({
      effective: 'hitl',
      record: 4,
      lastEvals: { failures: ['an agent that alters the schema'] },
    });
    await restart('afk', { evalsPassed: true });
    await onRung(project, 4);

    const announced = () => hook.moves;
    await eventually('the last announcement', async () => announced().length >= 20);
    expect(announced()[0].text).toContain('shop is promoted from hitl (rung 1) to on-rails (rung 2)');
    expect(announced()[3].text).toContain('shop is demoted from afk (rung 4) to hitl (rung 1)');
    expect(hook.received.filter(({ topic }) => topic === 'drill')).toMatchObject([{ page: true }]);
    expect((await project.json('runs')).filter(({ id }) => id.startsWith('drill'))).toEqual([]);
    expect(await project.json('audit', 'verify')).toMatchObject({ ok: true });
  });

  test('review, rubber stamps and spot checks, in the terminal and in Slack', async () => {
    const slack = await new Slack().listen('http');
    onTestFinished(() => slack.close());
    const people = {
      lead: { roles: ['approve'], slack: 'ULEAD', team: 'platform' },
      second: { roles: ['approve'], team: 'platform' },
    };
    const trust = {
      'on-rails': { releases: 0 },
      wider: { releases: 2 },
      afk: { releases: 99 },
      attention: '1h',
      sample: { every: 3, apart: 0, wait: '5s' },
      review: { every: '1s' },
    };
    const project = await start({ env: SLACK_ENV, settings: { people, trust, slack: slack.config } });

    const first = await release(project);
    const digest = await eventually('a digest', () =>
      slack.topLevel.find(({ text }) => text.includes('1 decision by itself')),
    );
    const [, disagree] = digest.blocks.at(-1).elements;
    expect(await slack.click(project.url, 'ULEAD', disagree)).toContain('not promoted until');
    const second = await release(project);
    expect(await trustIn(project)).toMatchObject({ rung: 2, record: 2 });
    await eventually('the review to be overdue', async () => (await trustIn(project)).lacks.length === 2);
    expect((await project.belay('review')).stdout).toMatch(/lead disagrees[\s\S]*review overdue/);
    expect((await project.belay('review', 'agree', first.id)).code).toBe(2);
    expect(await slack.command(project.url, 'ULEAD', `resolve ${first.id} it was fine`)).toContain('resolved');
    expect(await trustIn(project)).toMatchObject({ rung: 2, lacks: [expect.stringContaining('overdue')] });
    await project.belay('review', 'agree', second.id);
    await onRung(project, 3);

    // The third release with nobody asked is sampled. The answer is valid, and too quick to earn anything.
    expect((await release(project)).rules).toEqual([['spot-check']]);
    expect(await trustIn(project)).toMatchObject({ record: 2 });
    await release(project);
    await release(project);
    const unanswered = await project.ended(project.merge());
    expect(unanswered.status).toBe('released');
    expect((await project.belay('show', unanswered.id)).stdout).toContain('nobody answered the spot check');

    expect((await project.json('review')).teams).toMatchObject([
      { team: 'everyone else', answers: 2, opened: 1, stamps: 2 },
      { team: 'platform', answers: 1, stamps: 1 },
    ]);
    expect(await slack.command(project.url, 'ULEAD', 'review')).toContain(unanswered.id);
    expect(slack.faults).toEqual([]);
  });

  test('observing changes nothing, and agreement with the pipeline earns on-rails', async () => {
    const environments = ['staging', 'production'].map((name) => environment(name, { target: { deploy: undefined } }));
    const project = await start({
      settings: { mode: 'observe', trust: { 'on-rails': { releases: 2 } } },
      service: { environments, deadlines: { pipeline: '4s' } },
    });
    const pipeline = async (files, ...reached) => {
      const ci = project.pauseAt('ci');
      const sha = project.merge(files);
      for (const name of reached) project.setRunning(name, sha);
      ci.go();
      return project.ended(sha);
    };

    expect(await pipeline({ 'migrations/1.sql': '' }, 'staging', 'production')).toMatchObject({
      status: 'observed',
      reason: expect.stringContaining('would have released'),
    });
    const [{ id }] = await project.api('/runs');
    expect((await project.belay('show', id)).stdout).toContain('after asking, because the change touches migrations');
    expect((await pipeline({ FAILS: 'cart\n' }, 'staging', 'production')).reason).toMatch(
      /would have stopped.*a regression in staging.*the team did not/,
    );
    expect(await trustIn(project)).toMatchObject({ agreed: 1, record: 0, effective: 'hitl' });
    expect((await pipeline({ BROKEN: '' })).reason).toMatch(/would have stopped.*so did the team/);
    expect(await trustIn(project)).toMatchObject({ agreed: 2, effective: 'on-rails' });

    expect((await project.belay('rollback', '--service', 'shop')).stderr).toContain('only observes');
    expect((await project.json('review')).decisions).toHaveLength(3);
    expect([project.deploys(), project.onBranch('deploy/staging.yaml')]).toEqual([
      [],
      expect.stringContaining('initial'),
    ]);
    expect(project.console).not.toContain('drifted');
  });
});
