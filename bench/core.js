// The supervisor and agent as users run them: real processes, real Temporal, real git.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { eventually, isAlive, residentMegabytes } from '../test/support/processes.js';
import { Project } from '../test/support/project.js';
import { figure, repeat, timed } from './measure.js';

const CHILDREN = 'setsid sleep 301 & (sleep 302 &); env -i /bin/sleep 303 & :';

async function withProject(options, job) {
  const project = new Project({
    ...options,
    service: { repository: { url: '../shop.git', poll: '1h' }, budget: { run: { actions: 5000 } } },
  });
  try {
    await project.up();
    await project.belay('eval');
    return await job(project);
  } finally {
    await project.remove();
  }
}

async function released(project) {
  project.merge();
  const began = performance.now();
  const [{ id }] = await project.api('/releases', {});
  let run = { story: [] };
  while (!run.endedAt) run = await project.api(`/runs/${id}?after=${run.story.at(-1)?.seq ?? 0}`);
  if (run.status !== 'released') throw new Error(`${id} ended ${run.status}: ${run.reason}`);
  return performance.now() - began;
}

async function halted(project, deploy, prepare = () => {}) {
  await deploy.reached();
  const children = await eventually('children', () => {
    const found = project.processes().filter(({ argv }) => /^30[123]$/.test(argv[1]));
    return found.length === 3 && found.map(({ pid }) => pid);
  });
  const undo = await prepare();
  const ms = await timed(async () => {
    await project.api('/halt', { scope: { all: true } });
    while (children.some(isAlive)) await setImmediate();
  });
  await eventually('the run to end', async () => (await project.api('/runs'))[0].endedAt);
  await undo?.();
  return ms;
}

export async function halts() {
  return withProject({}, async (project) => {
    project.merge();
    const sample = (prepare) => async () => {
      const deploy = project.pauseAt('deploy', 'true', CHILDREN);
      await project.api('/resume', { scope: { all: true } });
      project.merge();
      await project.api('/releases', {});
      return halted(project, deploy, prepare);
    };
    const freeze = () => {
      const pids = [project.agentPid(), project.temporalPid()];
      for (const pid of pids) process.kill(pid, 'SIGSTOP');
      return () => pids.map((pid) => process.kill(pid, 'SIGCONT'));
    };
    const freezeAndKill = () => {
      const agent = project.agentPid();
      process.kill(agent, 'SIGSTOP');
      process.kill(project.temporalPid(), 'SIGKILL');
      return () => process.kill(agent, 'SIGCONT');
    };
    const duringALargeReport = async () => {
      const report = project.inWorld('large.xml');
      const cases = Array.from(
        { length: 700_000 },
        (_, n) => `<testcase classname="shop.Suite" name="test number ${n}" time="0.01"/>`,
      );
      writeFileSync(report, `<testsuite name="shop">${cases.join('\n')}</testsuite>`);
      project.hook('deploy');
      project.hook('smoke', `mkdir -p reports; cp "${report}" reports; echo x > "$W/written"`);
      return repeat(10, async (index) => {
        project.write('written');
        await project.api('/resume', { scope: { all: true } });
        await eventually('the report', () => project.read('written'));
        await setTimeout(100 + 60 * index);
        const ms = await timed(() => project.api('/halt', { scope: { all: true } }));
        const { id } = await eventually(
          'the run to end',
          async () => (await project.api('/runs'))[0].endedAt && (await project.api('/runs'))[0],
        );
        const { story } = await project.api(`/runs/${id}`);
        if (story.some(({ text }) => text.includes('tests passed')))
          throw new Error('The report was read before the halt.');
        return ms;
      });
    };
    const goal = { target: 50, judged: 0.99 };
    return [
      figure('Halt request to last child gone', await repeat(100, sample()), goal),
      figure('… with the agent and Temporal frozen', await repeat(100, sample(freeze)), goal),
      figure('… with the agent frozen and Temporal killed', await repeat(10, sample(freezeAndKill)), goal),
      figure('… while a 50 MB report is being read', await duringALargeReport(), goal),
    ];
  });
}

export async function releases() {
  const small = await withProject({}, async (project) => {
    const times = await repeat(30, () => released(project));
    const memory = residentMegabytes(project.supervisor.pid) + residentMegabytes(project.agentPid());
    const status = await repeat(30, () => timed(() => project.belay('status')));
    const starts = await repeat(10, async () => {
      await project.down();
      return timed(() => project.up());
    });
    return [
      figure('Two-environment release, request to end', times, { target: 1000 }),
      figure('`belay up` to ready', starts, { target: 3000 }),
      figure('`belay status`', status, { target: 200 }),
      figure('Supervisor and agent, resident after 30 releases', [memory], { target: 450, unit: 'MB' }),
    ];
  });
  const files = Object.fromEntries(
    Array.from({ length: 20_000 }, (_, index) => [`src/${index % 200}/${index}.js`, `export default ${index};\n`]),
  );
  const large = await withProject({ files }, async (project) => {
    execFileSync('git', ['--git-dir', project.origin, 'gc', '--quiet']);
    const [first, ...later] = await repeat(6, () => released(project));
    return [figure('Release in a repository of 20,000 files: the first', [first]), figure('… and later ones', later)];
  });
  return [...small, ...large];
}
