// The coding loop as users run it: real processes, real Temporal, real git and the real sandbox, with an agent that only waits.
import { startWork } from '../test/support/coding.js';
import { Project } from '../test/support/project.js';
import { figure, repeat, timed } from './measure.js';

const TASKS = 8;
const SLOW_SECONDS = 20;

export async function coding() {
  const project = new Project({ service: { repository: { url: '../shop.git', poll: '1h' } } });
  const work = (seconds, workers) =>
    timed(async () => {
      const line = `sleep ${seconds}; echo done > $BELAY_TASK.txt`;
      const tasks = Object.fromEntries(Array.from({ length: TASKS }, (_, index) => [`task-${index}`, line]));
      const { status, reason } = await (await startWork(project, tasks, { method: { workers } })).ended();
      if (status !== 'completed') throw new Error(`The run ended ${status}: ${reason}`);
    });
  try {
    await project.up();
    const perTask = await repeat(5, async () => (await work(0, 1)) / TASKS);
    const [serial, parallel] = [await work(SLOW_SECONDS, 1), await work(SLOW_SECONDS, TASKS)];
    const times = serial / parallel;
    const inSeconds = (what, ms) => figure(`${TASKS} tasks of ${SLOW_SECONDS} s, ${what}`, [ms / 1000], { unit: 's' });
    return [
      figure("Belay's own cost for a task", perTask, { target: 1000 }),
      inSeconds('one at a time', serial),
      inSeconds('side by side', parallel).with(
        -1,
        `${times.toFixed(1)} times faster, at least 6: ${times >= 6 ? 'met' : 'MISSED'}`,
      ),
    ];
  } finally {
    await project.remove();
  }
}
