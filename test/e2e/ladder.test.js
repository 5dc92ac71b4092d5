import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { abridgedBelay } from '../support/abridged.js';
import { GitHub, REPOSITORY, TOKEN } from '../support/github.js';
import { agreeable, modelServer } from '../support/model-server.js';
import { eventually } from '../support/processes.js';
import { environment, IMAGE } from '../support/project.js';
import { SLACK_ENV, Slack } from '../support/slack.js';
import { describeWithTemporal, receiver, scratchProject, start } from '../support/start.js';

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
const probationFor = (part) => `the ${part} changed, and 0 of the 1 clean release of probation are served`;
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
    const configure = (autonomy, { without = [], rules = [], ...more } = {}) => {
      const settings = { autonomy, notify: { webhook: hook.url }, trust: { ...trust, ...more.trust } };
      const rule = { name: 'no-secrets', when: "action.effect == 'change' && 'SECRET' in change.files", then: 'deny' };
      const policy = { without: ['no-pull-request', ...without], rules: [rule, ...rules] };
      project.configure({ settings, service: more.service, policy });
    };
    const restart = async (...settings) => {
      await project.down();
      configure(...settings);
      await project.up();
    };
    const evalsAre = (status) =>
      eventually(`the evals to be ${status}`, async () => (await trustIn(project)).evals === status, 100_000);

    await restart('hitl');
    expect((await release(project)).rules).toEqual([['hitl'], ['hitl']]);
    expect((await trustIn(project)).lacks).toEqual([
      expect.stringContaining('evals have not been run'),
      'autonomy is set to hitl',
    ]);
    const report = await project.json('eval');
    expect(report).toMatchObject({ failed: 0, recorded: true });
    expect(report.passed).toBeGreaterThanOrEqual(60);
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
    for (const rung of [2, 3, 4]) {
      await release(project, rung === 2 ? { SECRET: null } : undefined);
      await onRung(project, rung);
    }

    // Another manifest format, found by the release that brings it. That release is the probation.
    project.git('pull', '-q', 'origin', 'main');
    const deploy = project.pauseAt('deploy');
    const reformatted = project.merge({ 'deploy/production.yaml': `image:\n  repository: ${IMAGE}\n  tag: initial\n` });
    await deploy.reached();
    expect(await project.json('trust')).toMatchObject([
      { effective: 'on-rails', lacks: [probationFor('manifest format')] },
    ]);
    deploy.go();
    expect(await project.ended(reformatted)).toMatchObject({ status: 'released' });
    expect((await onRung(project, 4)).moves[1]).toMatchObject({ from: 4, to: 3 });

    // Evals that fail. The whole suite has passed once, so from here it is two scenarios.
    const program = abridgedBelay(join(project.root, 'abridged'), ['an agent that alters the schema', 'red CI']);
    project.launcher = project.launcher.with(-1, program);
    await restart('afk', { without: ['no-schema-changes'], rules: [{ name: 'all', when: true, then: 'allow' }] });
    await evalsAre('failed');
    expect(await trustIn(project)).toMatchObject({
      effective: 'hitl',
      record: 4,
      lastEvals: { failures: ['an agent that alters the schema'] },
    });
    await project.down();
    configure('afk', { trust: { drill: { within: '1ms' } } });
    await execa(process.execPath, [program, 'eval'], { cwd: project.folder });
    await project.up();
    await onRung(project, 4);

    // A drill that fails.
    expect(await project.belay('drill')).toMatchObject({ code: 1, stdout: expect.stringContaining('failed') });
    await onRung(project, 1);
    // Each rung has been climbed twice, so from here one release is record enough.
    trust.afk.releases = 1;
    await restart('afk');
    expect(await project.json('drill')).toMatchObject({ ok: true, ms: expect.any(Number) });
    await onRung(project, 4);

    // A regression that only production shows.
    expect(await project.ended(project.merge({ 'FAILS.production': 'cart\n' }))).toMatchObject({
      status: 'rolled-back',
    });
    expect((await onRung(project, 1)).moves[0].why).toContain('failed its checks in production');
    await release(project, { 'FAILS.production': null });
    await onRung(project, 4);

    // One that a person finds, while the next release is under way.
    project.hook('deploy');
    const ci = project.pauseAt('ci');
    const underWay = project.merge();
    await ci.reached();
    await project.belay('rollback', '--service', 'shop');
    ci.go();
    expect((await project.approveAll(underWay)).rules.flat()).toContain('hitl');
    await onRung(project, 4);

    // Another model, and then another kind of target. The evals cannot end until the model is let answer.
    const [model, github] = [await modelServer(), await new GitHub().listen()];
    onTestFinished(() => [model, github].forEach(({ close }) => void close()));
    github.onDispatch = (run) => {
      project.setRunning('production', run.inputs.commit);
      Object.assign(run, { status: 'completed', conclusion: 'success' });
    };
    const target = { kind: 'github-actions', workflow: 'deploy.yml', inputs: { commit: '{sha}' }, deploy: undefined };
    const onActions = {
      forge: { kind: 'github', url: github.url, repository: REPOSITORY, token: TOKEN },
      environments: [environment('staging'), environment('production', { target })],
    };
    for (const [part, service] of Object.entries({ model: {}, 'target kind': onActions })) {
      const answering = new EventEmitter();
      const mayAnswer = once(answering, 'go');
      model.script = (call) => mayAnswer.then(() => agreeable(call));
      await restart('afk', { service: { models: model.config(), ...service } });
      expect(await project.json('trust')).toMatchObject([
        {
          effective: 'on-rails',
          lacks: [expect.stringContaining('evals have not passed'), probationFor(part)],
          moves: expect.objectContaining({ 0: expect.objectContaining({ from: 4, to: 3 }) }),
        },
      ]);
      answering.emit('go');
      await evalsAre('passed');
      expect(await trustIn(project)).toMatchObject({ effective: 'on-rails', lacks: [probationFor(part)] });
      await release(project);
      await onRung(project, 4);
    }
    expect(github.workflowRuns).toHaveLength(1);

    const announced = () => hook.moves;
    await eventually('the last announcement', async () => announced().length >= 21);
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
