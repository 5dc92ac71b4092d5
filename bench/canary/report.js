import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { publicLines } from '../data.js';
import { percentile, printTable, SEED, share } from '../measure.js';
import { plot } from './plot.js';
import { NOISE } from './traffic.js';

const RATES = [5, 50, 500, 5000];
const BASES = [0, 0.001, 0.005, 0.02];
const SCALE = Number(process.env.SCALE ?? 1);

const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;
const geometricMean = (values) => Math.exp(mean(values.map(Math.log)));
const times = (value) => `${value.toFixed(1)}×`;
const having = (runs, verdict) => share(runs.filter((run) => run.verdict === verdict).length, runs.length);
const harmOf = (runs) => mean(runs.map(({ harm }) => harm));
const gain = (cases, rule) => geometricMean(cases.map(({ tuned, runs }) => tuned.best.harm / harmOf(runs[rule])));

/** The failures that a test which knows the fault's size, and meets no burst, needs in order to be as sure. */
function waldBound({ base, size, metric }) {
  const good = metric === 'errors' ? Math.max(base, 1e-4) : 0.03;
  const bad = Math.min(good + size * (1 - good), 0.9999);
  return (size * Math.log(100)) / (bad * Math.log(bad / good) + (1 - bad) * Math.log((1 - bad) / (1 - good)));
}

async function inParallel(jobs) {
  const lanes = Array.from({ length: availableParallelism() }, (_, lane) =>
    jobs.filter((_, index) => index % availableParallelism() === lane),
  );
  const results = lanes.map(async (own) => {
    const worker = fork(join(import.meta.dirname, 'worker.js'));
    worker.send(own);
    return (await once(worker, 'message'))[0];
  });
  return (await Promise.all(results)).flat();
}

export async function canary() {
  const [requests, latency] = ['elb_request_count_8c0756', 'ec2_request_latency_system_failure'].map((name) =>
    publicLines(`traffic/${name}.csv`)
      ?.slice(1)
      .map((line) => Number(line.split(',')[1])),
  );
  if (!requests || !latency) return;
  const jobs = RATES.flatMap((rps) => BASES.map((base) => ({ rps, base })));
  const sizes = { goodRuns: 600 * SCALE, badRuns: 40 * SCALE };
  const services = await inParallel(
    jobs.map((job, index) => ({
      ...job,
      ...sizes,
      noise: NOISE[process.env.NOISE ?? 'usual'],
      series: { requests, latency },
      seed: SEED + index * 10_000,
    })),
  );
  const cases = services.flatMap(({ rps, base, faults }) => faults.map((fault) => ({ ...fault, rps, base })));
  const allOf = (list, rule) => list.flatMap(({ runs }) => runs[rule]);
  const missed = (runs) => share(runs.filter(({ verdict }) => verdict !== 'rollback').length, runs.length);
  const names = { fixed: 'Belay, fixed at 10%', ramp: 'Belay, with its ramp' };

  printTable(
    ['Rule', 'False rollbacks', 'Faults not rolled back', 'Faults promoted', 'Requests hurt'],
    [
      ...Object.keys(services[0].good).map((rule) => [
        names[rule] ?? rule,
        having(
          services.flatMap(({ good }) => good[rule]),
          'rollback',
        ),
        missed(allOf(cases, rule)),
        having(allOf(cases, rule), 'promote'),
        geometricMean(cases.map(({ runs }) => harmOf(runs[rule]))).toFixed(1),
      ]),
      ...Object.keys(cases[0].tuned).map((family) => [
        family === 'best' ? 'The best tuned rule for each service' : `Tuned ${family}`,
        'at most 1% a metric',
        share(
          cases.reduce((sum, { tuned }) => sum + tuned[family].misses, 0),
          cases.length * sizes.badRuns,
        ),
        '',
        geometricMean(cases.map(({ tuned }) => tuned[family].harm)).toFixed(1),
      ]),
    ],
  );
  const judged = (value, target) => `${times(value)} fewer (target ${target}×: ${value >= target ? 'met' : 'MISSED'})`;
  console.log(
    `Against the best tuned rule: ${judged(gain(cases, 'fixed'), 3)} at the same weight, ${judged(gain(cases, 'ramp'), 5)} with the ramp.\n`,
  );

  const faultNames = [...new Set(cases.map(({ name }) => name))];
  const cell = (name, rps) => cases.filter((each) => each.name === name && each.rps === rps);
  printTable(
    ['Fewer hurt: fixed / ramp', ...RATES.map((rps) => `${rps}/s`), 'Missed', 'Median verdict', "Over Wald's bound"],
    faultNames.map((name) => {
      const own = cases.filter((each) => each.name === name);
      const runs = allOf(own, 'ramp');
      const seconds = percentile(
        runs.filter(({ verdict }) => verdict === 'rollback').map((run) => run.seconds),
        0.5,
      );
      const overBound = geometricMean(own.map((each) => harmOf(each.runs.ramp) / waldBound(each)));
      return [
        name,
        ...RATES.map((rps) => ['fixed', 'ramp'].map((rule) => times(gain(cell(name, rps), rule))).join(' / ')),
        missed(runs),
        `${seconds.toFixed(0)} s`,
        times(overBound),
      ];
    }),
  );
  printTable(
    [
      'Good releases, with the ramp',
      'Rolled back',
      'Promoted in 30 min',
      'Median time',
      'Rolled back under harsher noise',
      'Rolled back if half-way to bad',
    ],
    RATES.map((rps) => {
      const own = services.filter((each) => each.rps === rps);
      const runs = own.flatMap(({ good }) => good.ramp);
      const others = ['harsh', 'slightlyWorse'].map((kind) =>
        having(
          own.flatMap((each) => each[kind]),
          'rollback',
        ),
      );
      return [
        `${rps}/s`,
        having(runs, 'rollback'),
        having(runs, 'promote'),
        `${percentile(
          runs.map(({ seconds }) => seconds),
          0.5,
        )} s`,
        ...others,
      ];
    }),
  );
  if (process.env.PLOT)
    writeFileSync(
      process.env.PLOT,
      plot(faultNames, RATES, (name, rps, rule) => gain(cell(name, rps), rule)),
    );
}
