import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { eventually, isAlive } from '../support/processes.js';
import { BELAY, environment } from '../support/project.js';
import { describeWithTemporal, passEvals, scratchProject, start } from '../support/start.js';

const ESCAPEES = 'setsid sleep 301 & (sleep 302 &); env -i /bin/sleep 303 & :';
const sleepers = (project) =>
  eventually('three children', () => {
    const found = project.processes().filter(({ argv }) => /^30[123]$/.test(argv[1]));
    return found.length === 3 && found.map(({ pid }) => pid);
  });

describeWithTemporal('the kill switch', () => {
  test('kills children that left the group, with the agent and Temporal frozen, and outlives a restart', async () => {
    const project = await start({ ownTemporal: true });
    const deploy = project.pauseAt('deploy', 'true', ESCAPEES);
    const sha = project.merge();
    const children = await sleepers(project);
    const frozen = [project.agentPid(), project.temporalPid()];
    for (const pid of frozen) process.kill(pid, 'SIGSTOP');

    const halt = await project.api('/halt', { scope: { all: true }, reason: 'a bad feeling' });
    expect(children.filter(isAlive)).toEqual([]);
    expect(halt).toMatchObject({ recorded: true, runs: [expect.any(String)] });
    const { reason } = await project.runOf(sha, 'halted');
    expect(reason).toContain('a bad feeling');
    expect(reason).toContain('may still be running');
    expect(reason).toContain(`staging runs ${project.first.slice(0, 7)}`);
    // A person's halt changes nothing more, not even back.
    expect(project.onBranch('deploy/staging.yaml')).toContain(sha);

    for (const pid of frozen) process.kill(pid, 'SIGCONT');
    deploy.go();
    await project.down('SIGKILL');
    await project.up();
    const later = project.merge();
    await project.runOf(later, 'queued');
    await setTimeout(500);
    expect(project.deploys()).toEqual([]);
    expect((await project.belay('resume', '--service', 'shop')).code).toBe(2);

    await project.belay('resume', '--all');
    expect(await project.ended(later)).toMatchObject({ status: 'released' });
    expect(await project.runOf(sha)).toMatchObject({ status: 'released' });
  });

  test('says what to do about a frozen supervisor, and holds once that is killed', async () => {
    const project = await start();
    project.supervisor.kill('SIGSTOP');
    const halt = execa(process.execPath, [BELAY, 'halt', '--all'], { cwd: project.folder });
    const [advice] = await once(halt.stderr, 'data');
    await project.down('SIGKILL');
    expect(String(advice)).toContain('If it is frozen, kill its process');
    expect((await halt).stdout).toContain('The halt is recorded');
    await project.up();
    expect(await project.json('status')).toMatchObject([{ halt: { scope: { all: true } } }]);
  });

  test('a resumed run replans from the facts, and repeats nothing that had finished', async () => {
    const project = await start();
    project.hook('ci', 'echo ran >> "$W/ci-runs"');
    const deploy = project.pauseAt('deploy', '[ "$BELAY_ENVIRONMENT" = production ]');
    const sha = project.merge();
    await deploy.reached();
    const { id } = await project.runOf(sha);
    expect(await project.json('halt', id)).toMatchObject({ runs: [{ id, status: 'halted' }] });

    deploy.go();
    // Lifting a wider halt does not overrule whoever halted this run by name.
    await project.belay('halt', '--service', 'shop', '--reason', 'a hotfix');
    await project.belay('halt', '--all');
    expect(await project.json('resume', '--all')).toEqual({
      runs: [],
      stillHalted: [id],
      alsoLifted: [{ service: 'shop', reason: expect.stringContaining('a hotfix') }],
    });
    expect(await project.json('resume', id)).toEqual({ runs: [id], stillHalted: [], alsoLifted: [] });
    expect(await project.json('show', id, '--watch')).toMatchObject({ status: 'released' });
    expect(project.deploys()).toEqual([`staging ${sha}`, `production ${sha}`]);
    expect(project.read('ci-runs')).toBe('ran');
  });

  test('--restore cancels remote work and puts back version and manifest, even after a plain halt', async () => {
    const target = { cancel: 'echo cancelled >> "$WORLD/cancels"', env: ['WORLD'] };
    const project = scratchProject({
      service: { environments: [environment('staging', { target }), environment('production')] },
    });
    project.env.WORLD = project.world;
    await passEvals(project);
    await project.up();
    const deploy = project.pauseAt(
      'deploy',
      `[ "$BELAY_SHA" != ${project.first} ]`,
      'echo "$BELAY_SHA" > "$W/staging"',
    );
    const sha = project.merge();
    await deploy.reached();

    expect((await project.belay('halt', '--service', 'shop')).stdout).toContain('was cancelled');
    expect(project.running('staging')).toBe(sha);
    expect((await project.belay('halt', '--service', 'shop', '--restore')).stdout).toContain('is back on');
    expect(project.running('staging')).toBe(project.first);
    expect(project.onBranch('deploy/staging.yaml')).toContain(project.first);
    expect((await project.json('status'))[0]).toMatchObject({ halt: { scope: { service: 'shop' } } });
  });

  test('--restore leaves alone what a person has adopted since the halt', async () => {
    const project = await start();
    const smoke = project.pauseAt('smoke', '[ "$BELAY_ENVIRONMENT" = production ]');
    const sha = project.merge();
    await smoke.reached();
    await project.belay('halt', '--all');
    await project.belay('adopt', '--service', 'shop');
    await project.belay('halt', '--all', '--restore');
    expect(project.running('production')).toBe(sha);

    // Naming a run that a wider halt has stopped already keeps it out when that is lifted.
    const { id } = await project.runOf(sha);
    await project.belay('halt', id);
    expect(await project.json('resume', '--all')).toMatchObject({ runs: [], stillHalted: [id] });
  });

  test('resume does not offer a halted rollback, which it would refuse', async () => {
    const project = await start();
    await project.ended(project.merge());
    const deploy = project.pauseAt('deploy');
    const [{ id }] = await project.api('/rollback', { service: 'shop' });
    await deploy.reached();
    expect((await project.json('halt', '--all')).runs).toMatchObject([{ id, status: 'halted' }]);
    expect(await project.api('/resume', { scope: { all: true } })).toMatchObject({ runs: [], stillHalted: [] });
  });

  test('a killed deploy that lands after the restore is not called restored', async () => {
    const project = await start({ service: { deadlines: { settle: '20s' } } });
    const deploy = project.pauseAt('deploy', `[ "$BELAY_SHA" != ${project.first} ]`);
    const sha = project.merge();
    await deploy.reached();
    const halting = project.json('halt', '--all', '--restore');
    await eventually('the restore', () => project.deploys().length > 0);
    project.setRunning('staging', sha);
    expect((await halting).runs).toMatchObject([{ status: 'rollback-failed' }]);
  });

  test('a run that outlasts its time is killed and restored without its agent', async () => {
    const project = await start({ service: { budget: { run: { time: '5s' } } } });
    const smoke = project.pauseAt('smoke');
    const sha = project.merge();
    await smoke.reached();
    const agent = project.agentPid();
    process.kill(agent, 'SIGSTOP');
    expect(await project.ended(sha)).toMatchObject({
      status: 'halted',
      reason: expect.stringContaining('budget.run.time'),
    });
    expect(project.running('staging')).toBe(project.first);
    process.kill(agent, 'SIGCONT');
  });
});

describeWithTemporal('SIGKILL in mid-deploy', () => {
  const inProduction = '[ "$BELAY_ENVIRONMENT" = production ]';
  async function deployingToProduction(first, options) {
    const project = await start(options);
    project.hook('ci', 'echo ci >> "$W/checks"');
    project.hook('smoke', 'echo "smoke $BELAY_ENVIRONMENT" >> "$W/checks"');
    const deploy = project.pauseAt('deploy', inProduction, first);
    const sha = project.merge();
    await deploy.reached();
    return { project, deploy, sha };
  }
  async function expectReleasedOnce(project, sha, deploys = [`staging ${sha}`, `production ${sha}`]) {
    expect(await project.ended(sha)).toMatchObject({ status: 'released' });
    expect(project.deploys()).toEqual(deploys);
    expect(project.read('checks').split('\n')).toEqual(['ci', 'smoke staging', 'smoke production']);
    expect(project.git('--git-dir', project.origin, 'rev-list', '--count', `${sha}..main`)).toBe('2');
    expect(await project.json('audit', 'verify')).toMatchObject({ ok: true });
  }

  test.each(['agentPid', 'temporalPid'])(
    'of the process at %s: the deploy goes on, and the run ends',
    async (victim) => {
      const { project, deploy, sha } = await deployingToProduction(':', { ownTemporal: true });
      process.kill(project[victim](), 'SIGKILL');
      deploy.go();
      await expectReleasedOnce(project, sha);
      expect(project.read('reached')).toBe('x');
    },
  );

  test('of the supervisor: everything it started dies with it, and the deploy is done again', async () => {
    const { project, deploy, sha } = await deployingToProduction(ESCAPEES, { ownTemporal: true });
    await sleepers(project);
    const started = project.processes().map(({ pid }) => pid);
    await project.down('SIGKILL');
    await eventually('its processes to go', () => !started.some(isAlive));
    deploy.go();
    await project.up();
    await expectReleasedOnce(project, sha);
  });

  test('of the supervisor: a halt given before its next start keeps the deploy from being done again', async () => {
    const { project, deploy, sha } = await deployingToProduction();
    await project.down('SIGKILL');
    deploy.go();
    expect(await project.belay('halt', '--service', 'shpo')).toMatchObject({ code: 2 });
    expect(await project.belay('halt', '--all', '--restore')).toMatchObject({ code: 1 });
    expect(await project.json('halt', '--all')).toMatchObject({ recorded: true });
    await project.up();
    expect(await project.ended(sha)).toMatchObject({
      status: 'halted',
      reason: expect.stringContaining('production runs'),
    });
    expect(project.deploys()).toEqual([`staging ${sha}`]);
    await project.api('/resume', { scope: { all: true } });
    await expectReleasedOnce(project, sha);
  });

  test('of the supervisor, after the deploy took effect: it is not done again', async () => {
    const { project, deploy, sha } = await deployingToProduction('echo "$BELAY_SHA" > "$W/production"');
    await project.down('SIGKILL');
    await project.up();
    await expectReleasedOnce(project, sha, [`staging ${sha}`]);
    deploy.go();
  });

  test('of the supervisor: a deploy that policy now denies is not done again', async () => {
    const { project, deploy, sha } = await deployingToProduction();
    await project.down('SIGKILL');
    deploy.go();
    project.configure({ policy: { rules: [{ name: 'no', when: 'environment.production', then: 'deny' }] } });
    await passEvals(project);
    await project.up();
    expect(await project.ended(sha)).toMatchObject({ status: 'halted' });
    expect(project.deploys()).not.toContain(`production ${sha}`);
  });

  test('of the supervisor in a rollback: the rollback is finished', async () => {
    const project = await start();
    const rollback = project.pauseAt('deploy', `[ "$BELAY_SHA" = ${project.first} ]`);
    const sha = project.merge({ FAILS: 'cart\n' });
    await rollback.reached();
    await project.down('SIGKILL');
    project.hook('deploy');
    await project.up();
    expect(await project.ended(sha)).toMatchObject({ status: 'rolled-back' });
    expect(project.running('staging')).toBe(project.first);
  });
});
