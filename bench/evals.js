// The whole command with no supervisor running, so the time includes starting Temporal.
import { Project } from '../test/support/project.js';
import { figure, repeat, timed } from './measure.js';

export async function evals() {
  const project = new Project();
  try {
    let report;
    const seconds = await repeat(3, async () => {
      const ms = await timed(async () => {
        report = await project.json('eval');
      });
      if (report.failed > 0) throw new Error(`${report.failed} scenarios failed.`);
      return ms / 1000;
    });
    const name = `\`belay eval\`: ${report.passed} scenarios in ${report.plays} plays`;
    return [figure(name, seconds, { target: 30, judged: 1, unit: 's' })];
  } finally {
    await project.remove();
  }
}
