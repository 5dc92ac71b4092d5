import { expect, test } from 'vitest';
import { eventually } from '../support/processes.js';
import { environment, IMAGE } from '../support/project.js';
import { describeWithTemporal, receiver, start } from '../support/start.js';

describeWithTemporal('each way that a release can end', () => {
  test('released: a merge goes through both environments, once', async () => {
    const hook = await receiver();
    const project = await start({ settings: { notify: { webhook: hook.url } } });
    project.hook(
      'deploy',
      'cat "deploy/$BELAY_ENVIRONMENT.yaml" > "$W/applied"; git rev-parse HEAD > "$W/checked-out"; echo "deploying $BELAY_IMAGE"',
    );
    const sha = project.merge();

    const { code, stdout, stderr } = await project.belay('release', '--wait', '--json');
    expect(JSON.parse(stdout)).toMatchObject([{ service: 'shop', sha, status: 'released' }]);
    expect(code).toBe(0);
    for (const phase of ['plan', 'act', 'observe', 'reflect', 'decide']) expect(stderr).toContain(phase);
    expect(project.deploys()).toEqual([`staging ${sha}`, `production ${sha}`]);
    expect(project.onBranch('deploy/production.yaml')).toBe(`image: ${IMAGE}:${sha} # the shop`);
    expect(project.read('applied')).toContain(sha);
    expect(project.read('checked-out')).toBe(sha);

    // Neither announcing it again nor Belay's own manifest commits make another run.
    const [again] = await project.json('release', '--wait');
    expect(await project.json('runs')).toEqual([again]);
    expect((await project.belay('logs', again.id)).stdout).toContain(`deploying ${IMAGE}:${sha}`);
    expect((await project.json('status'))[0].environments[1]).toMatchObject({
      live: sha,
      state: 'verified',
      rollbackTarget: project.first,
    });
    expect(await project.json('audit', 'verify')).toMatchObject({ ok: true });
    expect(await eventually('the message', () => hook.received[0])).toMatchObject({
      status: 'released',
      sha,
      page: false,
    });
  });

  test('refused: red CI, and a malformed manifest, deploy nothing', async () => {
    const project = await start();
    project.merge({ BROKEN: '' });
    const red = await project.belay('release', '--wait');
    expect(red).toMatchObject({ code: 1, stdout: expect.stringMatching(/refused: CI is not green/) });

    const sha = project.merge({ BROKEN: null, 'deploy/production.yaml': 'a: 1\nimage: [\n' });
    expect(await project.ended(sha)).toMatchObject({
      status: 'refused',
      reason: expect.stringMatching(/deploy\/production.yaml:\d+/),
    });
    expect(project.deploys()).toEqual([]);
    expect(project.onBranch('deploy/staging.yaml')).toContain(':initial');
  });

  test('rolled-back: a regression goes back to the verified version, manifest too', async () => {
    const project = await start();
    const good = project.merge();
    await project.ended(good);
    for (const round of ['first', 'second']) {
      const bad = project.merge({ FAILS: 'checkout\n', round });
      expect(await project.ended(bad)).toMatchObject({
        status: 'rolled-back',
        reason: expect.stringContaining('"checkout" failed'),
      });
      expect([project.running('staging'), project.running('production')]).toEqual([good, good]);
      expect(project.onBranch('deploy/staging.yaml')).toContain(good);
    }
  });

  test('rolled-back in production: the next release asks, and then the hold is gone', async () => {
    const project = await start();
    const bad = project.merge({ 'FAILS.production': 'cart\n' });
    expect(await project.ended(bad)).toMatchObject({ status: 'rolled-back' });
    expect(project.running('production')).toBe(project.first);
    expect((await project.json('status'))[0].hold.sha).toBe(bad);

    const fix = await project.approveAll(project.merge({ 'FAILS.production': null }));
    expect(fix).toMatchObject({
      status: 'released',
      rules: [
        ['after-rollback', 'hitl'],
        ['after-rollback', 'hitl'],
      ],
    });
    expect(await project.approveAll(project.merge())).toMatchObject({ status: 'released', rules: [] });
  });

  test('escalated: staging stays down; and a retry waits for it to come back', async () => {
    const hook = await receiver();
    const project = await start({ settings: { notify: { webhook: hook.url } } });
    project.hook('version', '[ "$BELAY_ENVIRONMENT" != staging ] || { echo "connection refused" >&2; exit 7; }');
    const run = await project.ended(project.merge());
    expect(run).toMatchObject({ status: 'escalated', reason: expect.stringContaining('connection refused') });
    expect(project.deploys()).toEqual([]);
    expect(await eventually('the page', () => hook.received[0])).toMatchObject({ page: true, run: run.id });

    project.hook('version', '[ -f "$W/asked" ] || { touch "$W/asked"; exit 7; }');
    expect(await project.json('retry', run.id, '--wait')).toMatchObject([{ id: `${run.id}-2`, status: 'released' }]);
  });

  test('escalated: at afk a migration stops safely, and a retry asks', async () => {
    const project = await start({ settings: { autonomy: 'afk' } });
    const sha = project.merge({ 'db/migrations/1.sql': 'drop table carts;' });
    const run = await project.ended(sha);
    expect(run).toMatchObject({ status: 'escalated', reason: expect.stringContaining('migrations') });
    expect(project.deploys()).toEqual([]);
    await project.belay('retry', run.id);
    expect(await project.approveAll(sha)).toMatchObject({
      status: 'released',
      rules: [['migrations'], ['migrations']],
    });
  });

  test('escalated: a failed migration is left for a person, who rolls it back', async () => {
    const project = await start();
    const sha = project.merge({ 'db/migrations/1.sql': '', FAILS: 'cart\n' });
    expect(await project.approveAll(sha)).toMatchObject({
      status: 'escalated',
      reason: expect.stringContaining('belay rollback'),
    });
    expect(project.running('staging')).toBe(sha);
    expect(await project.belay('rollback', '--service', 'shop', '--environment', 'staging')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('has not undone db/migrations/1.sql'),
    });
    expect(project.running('staging')).toBe(project.first);
  });

  test('halted: policy denies production, and the supervisor pages', async () => {
    const rules = [{ name: 'frozen', when: "environment.production && action.name == 'deploy'", then: 'deny' }];
    const project = await start({ policy: { rules } });
    const run = await project.ended(project.merge());
    expect(run).toMatchObject({ status: 'halted', reason: expect.stringContaining('(frozen)') });
    expect(project.running('production')).toBe(project.first);
    expect(project.onBranch('deploy/production.yaml')).toContain(project.first);
    await eventually('the page', () => project.console.includes('PAGE shop'));
  });

  test('superseded: the newer commit is green first, and still answers for the older one', async () => {
    const project = await start();
    const slowCi = project.pauseAt('ci', '[ ! -f second ]');
    const older = project.merge({ 'db/migrate/1.sql': '' });
    await slowCi.reached();
    const waiting = project.json('release', older, '--wait');
    const newer = project.merge({ second: '' });

    expect(await project.ended(older)).toMatchObject({ status: 'superseded' });
    expect(await project.approveAll(newer)).toMatchObject({
      status: 'released',
      rules: [['migrations'], ['migrations']],
    });
    expect(await waiting).toMatchObject([{ sha: newer, status: 'released' }]);
    expect(project.deploys()).toEqual([`staging ${newer}`, `production ${newer}`]);
  });

  test('a run that has begun deploying ends first, and only the newest of those behind it follows', async () => {
    const project = await start();
    const deploy = project.pauseAt('deploy');
    const first = project.merge();
    await deploy.reached();
    const second = project.merge();
    await eventually('it to queue', async () => (await project.runOf(second)).reason.includes('waiting for'));
    const third = project.merge();
    expect(await project.ended(second)).toMatchObject({ status: 'superseded' });
    deploy.go();
    expect(await project.ended(third)).toMatchObject({ status: 'released' });
    expect(project.deploys()).toEqual([first, third].flatMap((sha) => [`staging ${sha}`, `production ${sha}`]));
  });

  test('rollback-failed: the running version does not come back, whatever the command says', async () => {
    const project = await start({
      service: { environments: [environment('staging', { target: { rollback: 'true' } }), environment('production')] },
    });
    const sha = project.merge({ FAILS: 'cart\n' });
    const run = await project.ended(sha);
    expect(run).toMatchObject({
      status: 'rollback-failed',
      reason: expect.stringContaining(`staging runs ${sha.slice(0, 7)}`),
    });
    await eventually('the page', () => project.console.includes('PAGE shop'));
    expect((await project.json('status'))[0].environments[0].state).toBe('unverified');
  });
});
