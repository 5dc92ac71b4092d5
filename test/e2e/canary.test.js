import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually } from '../support/processes.js';
import { environment } from '../support/project.js';
import { describeWithTemporal, scratchProject, start } from '../support/start.js';

/** Each look finds `each` more requests on either side, of which the canary has failed `errors`. */
const counting = (each, errors = 0) =>
  `echo x >> "$W/looks"; n=$(wc -l < "$W/looks"); echo stable_requests=$((n * ${each})) stable_errors=0 canary_requests=$((n * ${each})) canary_errors=$((n * ${errors}))`;

async function withCanary(counts, canary = {}) {
  const target = { shift: 'echo "$BELAY_WEIGHT" >> "$W/weights"; test ! -f "$W/stuck"', env: ['W'] };
  const settings = { counts: { run: counts, env: ['W'] }, every: '50ms', bake: '1h', deadline: '2h', ...canary };
  const project = await start(({ world }) => ({
    env: { W: world },
    service: { environments: [environment('production', { target, canary: settings })] },
  }));
  const weight = () => project.read('weights').split('\n').at(-1);
  return { project, weight, sha: project.merge(), started: () => eventually('traffic', () => weight() > 0) };
}

describeWithTemporal('a canary', () => {
  test('ramps, is promoted on evidence, and is then deployed', async () => {
    const { project, sha } = await withCanary(counting(2000), { bake: '1s' });
    expect(await project.ended(sha)).toMatchObject({ status: 'released' });
    expect(project.read('weights').split('\n')).toEqual(expect.arrayContaining(['1', '0']));
    expect(project.read('weights')).toMatch(/^1\n(\d+\n)+0$/);
  });

  test('is withdrawn on a bad verdict with the agent frozen, and the next release asks', async () => {
    const { project, weight, sha, started } = await withCanary(
      `[ -f "$W/break" ] && e=900 || e=0; ${counting(1000, 'e')}`,
    );
    await started();
    const agent = project.agentPid();
    process.kill(agent, 'SIGSTOP');
    project.write('break');
    await eventually('the withdrawal', () => weight() === '0');
    process.kill(agent, 'SIGCONT');
    expect(await project.ended(sha)).toMatchObject({ status: 'rolled-back' });
    expect(project.deploys()).toEqual([]);
    expect((await project.json('status'))[0].hold.sha).toBe(sha);
  });

  test('is withdrawn by a halt, a shutdown and a restart, and pages if it cannot be', async () => {
    const { project, weight, sha, started } = await withCanary(counting(1000));
    await started();
    expect((await project.belay('halt', '--all')).stdout).toContain('was withdrawn');
    expect(weight()).toBe('0');

    await project.belay('resume', '--all');
    await started();
    await project.down();
    expect(weight()).toBe('0');

    await project.up();
    await started();
    await project.down('SIGKILL');
    project.write('weights', '');
    await project.up();
    await started();
    expect(project.read('weights')).toBe('0\n1');

    project.write('stuck');
    await project.belay('halt', '--all');
    expect(await project.ended(sha)).toMatchObject({
      status: 'rollback-failed',
      reason: expect.stringContaining('may still have traffic'),
    });
  });

  test.each([
    ['too little traffic', counting(1), /needs about [\d,]+ more canary requests/],
    [
      'counts that are not numbers',
      'echo stable_requests 9 stable_errors 0 canary_requests NaN',
      /no data from `echo .*no count for canary_requests/,
    ],
  ])('with %s is inconclusive at its deadline, and policy asks', async (_, counts, why) => {
    const { project, weight } = await withCanary(counts, { bake: '100ms', deadline: '600ms' });
    const { reasons, evidence } = await project.approval();
    expect(reasons).toMatchObject([{ rule: 'inconclusive-canary' }]);
    expect(evidence.join()).toMatch(why);
    expect([weight(), project.running('production')]).toEqual(['0', project.first]);
  });

  test('belay judge replays recordings', async () => {
    const project = scratchProject();
    const rows = (errors) => Array.from({ length: 120 }, (_, index) => `${15 * (index + 1)},900,1,100,${errors}`);
    for (const [name, errors] of [
      ['good.csv', 0],
      ['bad.csv', 90],
    ]) {
      writeFileSync(
        join(project.folder, name),
        ['seconds,stable_requests,stable_errors,canary_requests,canary_errors', ...rows(errors)].join('\n'),
      );
    }
    expect(await project.json('judge', 'good.csv', 'bad.csv')).toMatchObject([
      { file: 'good.csv', verdict: 'promote', seconds: 600 },
      {
        file: 'bad.csv',
        verdict: 'rollback',
        seconds: 15,
        why: expect.stringContaining('90 of 100 canary requests failed (90%)'),
      },
    ]);
  });
});
