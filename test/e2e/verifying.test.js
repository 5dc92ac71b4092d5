import { expect, test } from 'vitest';
import { eventually } from '../support/processes.js';
import { environment, IMAGE } from '../support/project.js';
import { describeWithTemporal, passEvals, scratchProject, start } from '../support/start.js';

const report = (cases) => `mkdir -p reports; echo '<testsuite>${cases}</testsuite>' > reports/smoke.xml`;

describeWithTemporal('verifying an environment', () => {
  test('a check that did not really pass has not passed', async () => {
    const project = await start({ files: { 'reports/old.xml': '<testsuite><testcase name="stale"/></testsuite>' } });
    for (const [hook, why] of [
      ['exit 0', 'wrote no report'],
      ['exec ./missing', 'exited with 127'],
      [`${report('')}; exit 0`, 'holds no tests'],
      [`${report('<testcase name="a"><skipped/></testcase>')}; exit 0`, 'every test was skipped'],
      [`${report('<testcase name="a"/>')}; exit 3`, 'exited with 3'],
      [`${report('<testcase name="a">')}; exit 0`, 'smoke.xml:1'],
      [`[ -z "$BELAY_TESTS" ] || { ${report('<testcase name="other"/>')}; exit 0; }; FAIL=cart`, '"cart" failed'],
      [`echo ${project.first} > "$W/staging"`, `staging runs ${project.first.slice(0, 7)}, not`],
    ]) {
      project.hook('smoke', hook);
      expect(await project.ended(project.merge())).toMatchObject({
        status: 'rolled-back',
        reason: expect.stringContaining(why),
      });
    }
    expect(project.running('production')).toBe(project.first);
  });

  test('a flake is excused on evidence, and its name excuses no later regression', async () => {
    const project = await start();
    project.hook(
      'smoke',
      'mkdir "$W/$BELAY_ENVIRONMENT-$BELAY_SHA" && FAIL=search; [ -z "$BELAY_TESTS" ] || cat "$BELAY_TESTS" > "$W/rerun"',
    );
    expect(await project.ended(project.merge())).toMatchObject({
      status: 'released',
      reason: expect.stringContaining('no record on the live version'),
    });
    expect(project.read('rerun')).toBe('search');
    expect(await project.ended(project.merge())).toMatchObject({
      status: 'released',
      reason: expect.stringMatching(/1 of \d+ up to the live version/),
    });
    expect(await project.ended(project.merge({ FAILS: 'search\n' }))).toMatchObject({ status: 'rolled-back' });
  });

  test('a flake in a runner that stops at its first failure hides no regression behind it', async () => {
    const project = await start();
    const cart = (failure) => `<testcase name="cart">${failure}</testcase>`;
    project.hook(
      'smoke',
      `if [ ! -f "$W/ran" ]; then touch "$W/ran"; ${report(cart('<failure/>'))}; exit 1; fi
      if grep -qsx cart "$BELAY_TESTS"; then ${report(cart(''))}; exit 0; fi
      ${report(`${cart('')}<testcase name="checkout"><failure/></testcase>`)}; exit 1`,
    );
    expect(await project.ended(project.merge())).toMatchObject({
      status: 'rolled-back',
      reason: expect.stringContaining('"checkout" failed'),
    });
  });

  test.each([
    ['as often', 'true', 'released'],
    ['never', '[ -f new ]', 'rolled-back'],
  ])(
    'with no record, a test that fails every other run is tried on the live version, where it fails %s',
    async (_, where, status) => {
      const project = await start();
      project.hook(
        'smoke',
        `echo x >> "$W/runs"; if [ "$BELAY_ENVIRONMENT" = staging ] && ${where} && [ $(($(wc -l < "$W/runs") % 2)) = 1 ]; then FAIL=cart; fi`,
      );
      const sha = project.merge({ new: '' });
      expect(await project.ended(sha)).toMatchObject({ status });
      expect(project.deploys().slice(0, 2)).toEqual([`staging ${sha}`, `staging ${project.first}`]);
      expect(project.running('staging')).toBe(status === 'released' ? sha : project.first);
    },
  );

  test('one unanswered question rolls nothing back, and `version` always finds a clean checkout', async () => {
    const project = await start();
    project.hook('smoke', 'touch "$W/blip"');
    project.hook('version', 'mkdir litter || exit 9; ! rm "$W/blip" 2>/dev/null || exit 1');
    expect(await project.ended(project.merge())).toMatchObject({ status: 'released' });
  });

  test('the first release can go back to a version older than the deploy script', async () => {
    const environments = [environment('production', { target: { deploy: './ops/ship.sh' } })];
    const project = await start({ service: { environments } });
    const sha = project.merge({ 'ops/ship.sh': project.onBranch('deploy.sh'), FAILS: 'cart\n' });
    expect(await project.approveAll(sha)).toMatchObject({ status: 'rolled-back' });
    expect(project.running('production')).toBe(project.first);
  });

  test('a run that queued behind a migration does not inherit it', async () => {
    const project = await start({ policy: { without: ['migrations'] } });
    const deploy = project.pauseAt('deploy');
    const migrated = project.merge({ 'db/migrations/1.sql': '' });
    await deploy.reached();
    const bad = project.merge({ 'FAILS.production': 'cart\n' });
    await eventually('it to queue', async () => (await project.runOf(bad)).reason.includes('waiting for'));
    deploy.go();
    expect(await project.ended(bad)).toMatchObject({ status: 'rolled-back' });
    expect(project.running('production')).toBe(migrated);
  });

  test('a deploy that succeeds and changes nothing is not released; one that fails or hangs is restored', async () => {
    const project = await start({
      service: { environments: [environment('staging', { target: { timeout: '2s' } }), environment('production')] },
    });
    for (const [fault, why] of [
      ['exit 0', 'after the deploy, staging runs'],
      ['{ echo "no such image" >&2; exit 1; }', 'no such image'],
      ['sleep 300', 'timed out after 2s'],
    ]) {
      project.hook('deploy', `[ "$BELAY_SHA" = ${project.first} ] || ${fault}`);
      expect(await project.ended(project.merge())).toMatchObject({
        status: 'rolled-back',
        reason: expect.stringContaining(why),
      });
    }
  });

  test('staging that goes down under a deploy is waited for, and tried again', async () => {
    const project = await start({ service: { deadlines: { outage: '20s' } } });
    project.hook('deploy', '[ -f "$W/was-down" ] || { touch "$W/was-down" "$W/down"; exit 1; }');
    project.hook(
      'version',
      '[ ! -f "$W/down" ] || { echo x >> "$W/down"; [ $(wc -l < "$W/down") -lt 3 ] || rm "$W/down"; exit 1; }',
    );
    expect(await project.ended(project.merge())).toMatchObject({ status: 'released' });
  });

  test('watch rolls back a production that goes bad later, and shrugs off one blip', async () => {
    const production = environment('production', { smoke: './smoke.sh', watch: { for: '600ms', every: '50ms' } });
    const project = await start({ service: { environments: [environment('staging'), production] } });
    const failWhen = (test) =>
      `if [ "$BELAY_ENVIRONMENT" = production ]; then echo x >> "$W/$BELAY_SHA"; [ $(wc -l < "$W/$BELAY_SHA") ${test} ] && exit 1; fi`;
    project.hook('smoke', failWhen('-eq 2'));
    const good = project.merge();
    expect(await project.ended(good)).toMatchObject({ status: 'released' });
    project.hook('smoke', failWhen('-ge 2'));
    expect(await project.ended(project.merge())).toMatchObject({
      status: 'rolled-back',
      reason: expect.stringContaining('of watching'),
    });
    expect(project.running('production')).toBe(good);
  });

  test("someone's hotfix in mid-run is left alone, reported as drift, and can be adopted", async () => {
    const project = await start();
    project.git('checkout', '-q', '-b', 'hotfix');
    const hotfix = project.commit({ fix: '' }, 'A hotfix');
    project.git('push', '-q', 'origin', 'hotfix');
    project.git('checkout', '-q', 'main');
    project.hook(
      'smoke',
      `[ "$BELAY_ENVIRONMENT" != production ] || echo ${IMAGE}:${hotfix.slice(0, 7)} > "$W/production"`,
    );
    expect(await project.ended(project.merge())).toMatchObject({
      status: 'escalated',
      reason: expect.stringContaining('did not expect'),
    });
    expect(project.running('production')).toContain(hotfix.slice(0, 7));
    await eventually('the report', () => project.console.includes('has drifted'));

    await project.belay('adopt', '--service', 'shop');
    expect((await project.json('status'))[0].environments[1]).toMatchObject({ live: hotfix, state: 'verified' });
  });

  test('rollback goes to a verified version, never to "previous", even after a force-push', async () => {
    const project = await start();
    const good = project.merge();
    await project.ended(good);
    const aborted = project.merge({ 'FAILS.production': 'cart\n' });
    await project.ended(aborted);
    const current = project.merge({ 'FAILS.production': null });
    await project.approveAll(current);
    project.git('push', '-q', '--force', 'origin', `${project.first}:main`);

    expect(await project.belay('rollback', '--service', 'shop', '--to', aborted)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('not a verified version'),
    });
    expect(await project.json('rollback', '--service', 'shop')).toMatchObject([{ status: 'rolled-back' }]);
    expect(project.running('production')).toBe(good);
    expect(project.onBranch('deploy/production.yaml')).toContain(good);
    expect((await project.json('status'))[0]).toMatchObject({ hold: { sha: current } });
    expect(await project.json('trust')).toMatchObject([{ record: 0 }]);
    expect(await project.belay('release', current, '--wait')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('belay retry'),
    });
  });

  test('`release` takes the revert of a commit that is on its way, before the branch is next polled', async () => {
    const project = await start({ service: { paths: 'web', repository: { url: '../shop.git', poll: '1h' } } });
    project.pauseAt('ci');
    const releases = () => project.api('/releases', {});
    const sha = project.merge({ 'web/page': 'new' });
    expect(await releases()).toMatchObject([{ sha }]);
    const revert = project.merge({ 'web/page': null });
    expect(await releases()).toMatchObject([{ sha: revert }]);
  });

  test('the revert of a commit that was released by hand goes out, though one poll sees both', async () => {
    const project = await start({ service: { paths: 'web', repository: { url: '../shop.git', poll: '1h' } } });
    const sha = project.merge({ 'web/page': 'new' });
    expect(await project.json('release', '--wait')).toMatchObject([{ sha, status: 'released' }]);
    const revert = project.merge({ 'web/page': null });
    await project.down();
    await project.up();
    expect(await project.ended(revert)).toMatchObject({ status: 'released' });
  });

  test('rollback cuts short a release that is deploying', async () => {
    const project = await start();
    const smoke = project.pauseAt('smoke', '[ "$BELAY_ENVIRONMENT" = production ]');
    const sha = project.merge();
    await smoke.reached();
    expect((await project.belay('rollback', '--service', 'shop')).code).toBe(0);
    expect(project.running('production')).toBe(project.first);
    expect(await project.runOf(sha, 'halted')).toMatchObject({ trigger: 'merge' });
  });

  test('in a monorepo only affected services are released, and two that push to one branch lose no edit', async () => {
    const names = ['cart', 'search', 'mail'];
    const files = Object.fromEntries(names.map((name) => [`deploy/${name}.yaml`, `image: ${IMAGE}/${name}:old\n`]));
    const target = {
      kind: 'command',
      deploy: 'echo "$BELAY_SHA" > "$WORLD/{service}"',
      // So that the release is asked for before Belay has seen what `mail` runs.
      version: 'test {service} != mail || sleep 2; cat "$WORLD/{service}"',
      env: ['WORLD'],
    };
    const defaults = {
      repository: { url: '../shop.git', poll: '100ms' },
      ci: 'true',
      paths: 'services/{service}',
      image: `${IMAGE}/{service}:{sha:7}`,
      environments: [{ name: 'production', manifest: 'deploy/{service}.yaml', target }],
    };
    const project = scratchProject({
      files,
      settings: { defaults, services: { cart: null, search: null, mail: null } },
    });
    project.env.WORLD = project.world;
    for (const name of names) project.setRunning(name, project.first);
    await passEvals(project);
    await project.up();

    const sha = project.merge({ 'services/cart/a': '', 'services/search/a': '' });
    expect((await project.json('release', '--wait')).map(({ service, status }) => [service, status])).toEqual([
      ['cart', 'released'],
      ['search', 'released'],
    ]);
    expect(names.map((name) => project.onBranch(`deploy/${name}.yaml`).split(':').at(-1).replaceAll('"', ''))).toEqual([
      sha.slice(0, 7),
      sha.slice(0, 7),
      'old',
    ]);
  });
});
