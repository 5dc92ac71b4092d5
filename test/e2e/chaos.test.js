import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { check } from '../chaos/checker.js';
import { soak } from '../chaos/soak.js';
import { eventually, isAlive } from '../support/processes.js';
import { BELAY } from '../support/project.js';
import { describeWithTemporal, passEvals, receiver, scratchProject, start } from '../support/start.js';

const inProduction = '[ "$BELAY_ENVIRONMENT" = production ]';

describeWithTemporal('chaos', () => {
  test('a short soak breaks no promise, and the checker would have seen it', { timeout: 400_000 }, async () => {
    const seed = Number(process.env.SEED ?? 9);
    const { problems, runs, deploys, accounts, halts } = await soak({ seed, releases: 16, services: 4, calmMs: 700 });
    expect(problems).toEqual([]);
    expect(runs.length).toBeGreaterThanOrEqual(16);

    const { acts, events } = accounts;
    const deploy = deploys.findLast(({ log, action }) => log === 'production' && /\d$/.test(action));
    const without = (type) => events.filter((event) => event.type !== type);
    const found = (change, more = []) => check({ ...accounts, ...change }, [...halts, ...more]).join();
    expect(found({ acts: [...acts, deploy] })).toContain('doubled');
    expect(found({ acts: [...acts, { ...deploy, action: 'stranger/1' }] })).toContain('unrecorded');
    expect(found({ acts: acts.filter(({ log }) => log !== 'staging.passed') })).toContain('without evidence');
    expect(found({ acts: acts.filter(({ log }) => log !== 'production.passed') })).toContain('left unverified');
    expect(found({ acts: acts.filter(({ weight }) => weight !== 0) })).toContain('a canary left');
    expect(found({ events: without('approval.decided') })).toContain('unapproved');
    expect(found({ events: without('run.ended') })).toContain('left open');
    expect(found({}, [{ scope: { all: true }, at: deploy.at - 1, until: deploy.at + 1 }])).toContain('after a halt');
  });

  test('on a full disk a halt kills, nothing is deployed unrecorded, and the release goes on when there is room', async () => {
    const hook = await receiver();
    const project = scratchProject({ settings: { notify: { webhook: hook.url } } });
    await passEvals(project);
    const state = join(project.folder, '.belay');
    writeFileSync(join(state, 'token'), 'the-token-of-the-owner');
    const onSmallDisk = `cd .belay && mount -t tmpfs -o size=16m tmpfs "$PWD" && cp -a ./. "$PWD" && cd "$PWD/.." && exec "$@"`;
    project.launcher = ['unshare', '--map-root-user', '--mount', 'sh', '-c', onSmallDisk, 'sh', ...project.launcher];
    await project.up();
    const deploy = project.pauseAt('deploy', inProduction, 'sleep 301 & :');
    const sha = project.merge();
    await deploy.reached();
    const { pid } = await eventually('its child', () => project.processes().find(({ argv }) => argv[1] === '301'));

    const filler = `/proc/${project.supervisor.pid}/root${state}/filler`;
    expect(() => writeFileSync(filler, Buffer.alloc(16 << 20))).toThrow('ENOSPC');
    expect(await project.api('/halt', { scope: { all: true } })).toMatchObject({ recorded: true });
    expect(isAlive(pid)).toBe(false);
    await project.runOf(sha, 'halted');

    deploy.go();
    rmSync(filler);
    await project.api('/resume', { scope: { all: true } });
    await project.runOf(sha, 'released');
    expect(project.deploys()).toEqual([`staging ${sha}`, `production ${sha}`]);
    expect(await project.api('/audit')).toMatchObject({ ok: true });
  });

  test("a waiting run survives an upgrade and the loss of Temporal's data; a hotfix and a force-push are respected", async () => {
    const project = await start({ ownTemporal: true, settings: { autonomy: 'hitl' } });
    const sha = project.merge();
    await project.api(`/approvals/${(await project.approval()).id}/approve`, {});
    const asked = await project.approval();
    await project.down();

    // The agent's code is not what it was, so its old history could not be replayed.
    const upgraded = join(project.root, 'upgraded');
    cpSync(join(BELAY, '..'), join(upgraded, 'dist'), { recursive: true });
    for (const name of ['node_modules', 'package.json']) symlinkSync(join(BELAY, '../..', name), join(upgraded, name));
    const bundle = join(upgraded, 'dist/workflows.js');
    writeFileSync(bundle, readFileSync(bundle, 'utf8').replace('the plan holds', 'the new plan holds'));
    project.launcher = [process.execPath, join(upgraded, 'dist/belay.js')];
    rmSync(join(project.folder, '.belay/temporal'), { recursive: true });
    await project.up();
    await project.api(`/approvals/${asked.id}/approve`, {});
    const { id, status } = await project.ended(sha);
    expect([status, project.deploys()]).toEqual(['released', [`staging ${sha}`, `production ${sha}`]]);
    expect(JSON.stringify(await project.api(`/runs/${id}`))).toContain('the new plan holds');

    // The live commit is force-pushed away, and someone deploys by hand while its successor is being tested.
    project.git('reset', '-q', '--hard', project.first);
    const hotfix = project.commit({ hotfix: '' }, 'A hotfix');
    const rewritten = project.commit({ rewritten: '' }, 'Rewrite history');
    const smoke = project.pauseAt('smoke', inProduction);
    project.git('push', '-q', '--force', 'origin', 'main');
    const approving = project.approveAll(rewritten);
    await smoke.reached();
    project.setRunning('production', hotfix);
    smoke.go();
    const run = await approving;
    expect(run.rules[0]).toContain('not-a-descendant');
    expect([run.status, project.running('production')]).toEqual(['escalated', hotfix]);
    expect((await project.belay('rollback', '--service', 'shop')).code).toBe(0);
    expect(project.running('production')).toBe(sha);
  });
});
