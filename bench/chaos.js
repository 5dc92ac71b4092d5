import { soak } from '../test/chaos/soak.js';
import { printTable, SEED } from './measure.js';

export async function chaos() {
  const began = performance.now();
  const releases = Number(process.env.RELEASES ?? 1000);
  const { runs, deploys, counts, problems, accounts } = await soak({
    seed: SEED,
    releases,
    services: 16,
    calmMs: 8000,
  });
  const statuses = [...new Set(runs.map(({ status }) => status))].sort();
  printTable(
    ['What', 'Count'],
    [
      ['Releases', runs.length],
      ...statuses.map((status) => [`… ${status}`, runs.filter((run) => run.status === status).length]),
      ["Deploys in the targets' logs", deploys.length],
      ['Canaries', new Set(accounts.acts.filter(({ weight }) => weight > 0).map(({ action }) => action)).size],
      ['Flakes excused', accounts.events.filter(({ finding }) => finding?.result === 'flaky').length],
      ...Object.entries(counts).sort(),
      ['Minutes', ((performance.now() - began) / 60_000).toFixed(1)],
      ['Problems that the checker found', problems.length],
    ],
  );
  for (const problem of problems) console.log(problem);
  if (problems.length > 0) process.exitCode = 1;
}
