import { setImmediate } from 'node:timers/promises';
import { changeTo, fleetSettings, namesOf, stock } from '../test/support/fleet.js';
import { eventually, isAlive } from '../test/support/processes.js';
import { Project } from '../test/support/project.js';
import { figure, repeat, timed } from './measure.js';

async function withFleet(count, options, job) {
  const names = namesOf(count);
  const project = stock(new Project({ files: changeTo(names), settings: fleetSettings(names, options) }), names);
  try {
    await project.up();
    await project.belay('eval');
    await eventually(
      'the first survey',
      async () => (await project.api('/status')).at(-1).environments[1].live,
      120_000,
    );
    return await job(project, names);
  } finally {
    await project.remove();
  }
}

/** The first merge, so every checkout is made afresh. */
const release = (count) =>
  withFleet(count, {}, async (project, names) => {
    project.merge(changeTo(names));
    const ms = await timed(() => eventually('the summary', () => project.console.includes('has ended'), 300_000));
    if (!project.console.includes(`has ended: ${count} released.`)) throw new Error(project.console);
    return ms;
  });

const haltAll = () =>
  withFleet(50, { concurrency: 50, deploy: 'sleep 301' }, (project, names) =>
    repeat(5, async (round) => {
      if (round === 0) project.merge(changeTo(names));
      else await project.api('/resume', { scope: { all: true } });
      const sleepers = () => project.processes().filter(({ argv }) => argv[1] === '301');
      const pids = (await eventually('50 commands', () => sleepers().length === 50 && sleepers(), 120_000)).map(
        ({ pid }) => pid,
      );
      const ms = await timed(async () => {
        await project.api('/halt', { scope: { all: true } });
        while (pids.some(isAlive)) await setImmediate();
      });
      await eventually('the runs to end', async () => (await project.api('/runs')).every(({ endedAt }) => endedAt));
      return ms;
    }),
  );

export async function fleet() {
  const [small, large] = [await release(20), await release(200)];
  return [
    figure('200 services from one merge', [large / 1000], { target: 60, unit: 's' }),
    figure('Per service, with 20', [small / 20]),
    figure('Per service, with 200', [large / 200]),
    figure('`halt --all` to the last of 50 commands gone', await haltAll(), { target: 250, judged: 1 }),
  ];
}
