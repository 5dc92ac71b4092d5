// `npm run bench [-- NAME...]`. docs/benchmarks.md gives the method.
import { cpus } from 'node:os';
import { canary } from './canary/report.js';
import { chaos } from './chaos.js';
import { coding } from './coding.js';
import { halts, releases } from './core.js';
import { dashboard } from './dashboard.js';
import { evals } from './evals.js';
import { flakes } from './flakes.js';
import { fleet } from './fleet.js';
import { gate } from './gate.js';
import { inbound } from './inbound.js';
import { loops } from './loops.js';
import { printTable } from './measure.js';
import { policy } from './policy.js';
import { surfaces } from './surfaces.js';

const timings = (job) => async () => printTable(['What', 'Samples', 'Median', 'Tail', 'Target'], await job());
const BENCHMARKS = {
  gate: timings(gate),
  halts: timings(halts),
  releases: timings(releases),
  inbound: timings(inbound),
  fleet: timings(fleet),
  evals: timings(evals),
  dashboard: timings(dashboard),
  coding: timings(coding),
  canary,
  flakes,
  loops,
  policy,
  surfaces,
  chaos,
};

const asked = process.argv.slice(2);
if (asked.some((name) => !(name in BENCHMARKS))) {
  console.error(`The benchmarks are: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(2);
}
console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}\n`);
for (const name of asked.length > 0 ? asked : Object.keys(BENCHMARKS)) {
  console.log(`## ${name}\n`);
  await BENCHMARKS[name]();
}
