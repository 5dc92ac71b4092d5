import { existsSync, mkdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { openLedger } from '../../supervisor/ledger/sqlite.ts';
import { eventually } from '../support/processes.js';
import { describeWithTemporal, start } from '../support/start.js';

describeWithTemporal('stored data', () => {
  test('a damaged or newer ledger is refused untouched, a backup brings it back, and old files are pruned', async () => {
    const project = await start({ settings: { logs: { megabytes: 1 }, people: { lead: { roles: ['approve'] } } } });
    const state = join(project.folder, '.belay');
    const file = join(state, 'ledger.db');
    const before = await project.ended(project.merge());
    await project.api('/tokens', { person: 'lead' });
    expect(await project.api('/tokens')).toHaveLength(1);
    const deploy = project.pauseAt('deploy', '[ "$BELAY_ENVIRONMENT" = production ]');
    const sha = project.merge();
    await deploy.reached();
    expect((await project.belay('backup', 'backup.db')).code).toBe(0);
    expect(statSync(join(project.folder, 'backup.db')).mode & 0o077).toBe(0);
    expect((await project.belay('backup', 'backup.db')).stderr).toContain('exists already');
    expect((await project.belay('restore', 'backup.db')).stderr).toContain('already running');
    deploy.go();
    await project.ended(sha);
    await project.down();

    const intact = readFileSync(file);
    const edit = (statement) => () => new Sqlite(file).exec(`drop trigger events_no_update; ${statement}`).close();
    for (const [damage, cause] of [
      [edit('update meta set format = format + 1'), 'Upgrade Belay'],
      [edit(`update events set body = replace(body, 'green', 'red')`), 'was changed'],
      [() => writeFileSync(file, intact.subarray(0, intact.length / 2)), 'cannot be opened'],
      [() => writeFileSync(file, Buffer.from(intact).fill(7, 4096 * 3, 4096 * 6)), 'cannot be opened'],
      [() => writeFileSync(file, 'not a ledger'.repeat(100)), 'not a database'],
      [() => writeFileSync(file, ''), 'missing or empty'],
    ]) {
      writeFileSync(file, intact);
      damage();
      const damaged = readFileSync(file);
      await expect(openLedger(state)).rejects.toThrow(cause);
      expect(readFileSync(file).equals(damaged)).toBe(true);
    }
    rmSync(file);
    expect(await project.belay('up')).toMatchObject({ code: 2, stderr: expect.stringContaining('belay restore') });
    expect(await project.belay('restore', 'belay.yaml')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('not a sound'),
    });

    const plant = (path, bytes, daysAgo) => {
      mkdirSync(join(state, path), { recursive: true });
      writeFileSync(join(state, path, '0.log'), Buffer.alloc(bytes, 1));
      for (const name of ['0.log', '.']) utimesSync(join(state, path, name), 0, Date.now() / 1000 - daysAgo * 86_400);
      return join(state, path);
    };
    const doomed = [plant('logs/old', 1, 31), plant('logs/large', 2 << 20, 40), plant('logs/larger', 3 << 20, 2)];
    doomed.push(plant('work/gone', 1, 0), plant('evals-abc123', 1, 2), plant('coding/any/agents/test-0', 1, 2));
    const kept = [plant('coding/any/agents/test-1', 1, 0), plant('coding/repos/any.git/objects', 1, 2)];
    kept.push(plant('evals-def456', 1, 0));
    expect(await project.json('restore', 'backup.db')).toMatchObject({ ok: true });
    await project.up();
    expect(await project.ended(sha)).toMatchObject({ status: 'escalated', reason: expect.stringContaining('backup') });
    expect(await project.ended(before.sha)).toEqual(before);
    expect([project.running('production'), (await project.api('/status'))[0].halt.scope]).toEqual([sha, { all: true }]);
    expect(await project.api('/tokens')).toEqual([]);
    expect(await project.api('/trust')).toMatchObject([
      { effective: 'hitl', record: 0, lacks: [expect.stringContaining('backup')] },
    ]);
    await project.belay('adopt', '--service', 'shop');
    await project.belay('resume', '--all');
    expect(await project.approveAll(project.merge())).toMatchObject({ status: 'released' });

    await eventually('the pruning', () => !doomed.some(existsSync));
    expect(kept.filter(existsSync)).toEqual(kept);
    expect((await project.belay('logs', before.id)).stdout).toContain('deploy.sh');
  });
});
