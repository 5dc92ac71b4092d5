// One service against every rule. Runs in a process of its own.
import { AS_DOCUMENTED, alarms, SETTINGS } from './peers.js';
import { belay, play, recording } from './play.js';
import { NOISE } from './traffic.js';

const faultsFor = (base) => [
  // Over a base of 2%, one point more is not a doubling, and so not bad by Belay's default.
  { name: '+1 point (+2.5 over a 2% base)', metric: 'errors', size: Math.max(0.01, base * 1.25) },
  { name: '+5 points', metric: 'errors', size: 0.05 },
  { name: '+20 points', metric: 'errors', size: 0.2 },
  { name: 'total failure', metric: 'errors', size: 1 },
  { name: '+5 points, late', metric: 'errors', size: 0.05, late: true },
  { name: '+50 points, late', metric: 'errors', size: 0.5, late: true },
  { name: '15% more are slow', metric: 'latency', size: 0.15 },
  { name: '60% more are slow', metric: 'latency', size: 0.6 },
];

const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;
const of = (rows, metric) => rows.map(({ metrics }) => metrics[metric]);

export function compare({ rps, base, noise, series, seed, goodRuns, badRuns }) {
  let nextSeed = seed;
  const scenarios = (count, more) =>
    Array.from({ length: count }, () => ({ rps, base, noise, series, seed: nextSeed++, ...more }));
  const rules = { fixed: belay(false), ramp: belay(true), ...AS_DOCUMENTED };
  const playAll = (list, names = Object.keys(rules)) =>
    Object.fromEntries(names.map((name) => [name, list.map((scenario) => play(rules[name], scenario))]));

  const goodScenarios = scenarios(goodRuns);
  const good = playAll(goodScenarios);
  // A peer is exposed to a good release only for as long as Belay was, and may spend the whole 1% on each metric.
  const falseAlarms = { errors: new Int32Array(SETTINGS.length), latency: new Int32Array(SETTINGS.length) };
  for (const [index, scenario] of goodScenarios.entries()) {
    const rows = recording(scenario, good.fixed[index].polls);
    for (const [metric, counts] of Object.entries(falseAlarms))
      for (const [slot, poll] of alarms(of(rows, metric)).entries()) counts[slot] += poll >= 0;
  }

  const faults = faultsFor(base).map((fault) => {
    const list = scenarios(badRuns, { fault });
    const peers = { harm: new Float64Array(SETTINGS.length), misses: new Float64Array(SETTINGS.length) };
    for (const rows of list.map((scenario) => recording(scenario))) {
      let soFar = 0;
      const harmBy = rows.map(({ harmAtFullWeight }) => (soFar += harmAtFullWeight * 0.1));
      for (const [slot, poll] of alarms(of(rows, fault.metric)).entries()) {
        peers.harm[slot] += harmBy.at(poll) / badRuns;
        peers.misses[slot] += poll < 0;
      }
    }
    return { ...fault, peers, runs: playAll(list) };
  });

  /** With hindsight: the setting that does best on these very faults, among those that keep to 1% on these very good runs. */
  function tuned(metric, family) {
    const own = faults.filter((fault) => fault.metric === metric);
    const cost = (slot) => mean(own.map(({ peers }) => Math.log(peers.harm[slot])));
    const allowed = [...SETTINGS.keys()].filter(
      (slot) => (!family || SETTINGS[slot].family === family) && falseAlarms[metric][slot] <= goodRuns * 0.01,
    );
    return allowed.reduce((best, slot) => (cost(slot) < cost(best) ? slot : best));
  }
  const families = [undefined, ...new Set(SETTINGS.map(({ family }) => family))].map((family) => [
    family ?? 'best',
    { errors: tuned('errors', family), latency: tuned('latency', family) },
  ]);

  const few = Math.ceil(goodRuns / 4);
  const margin = Math.max(base, 0.005);
  return {
    rps,
    base,
    good,
    harsh: playAll(scenarios(few, { noise: NOISE.harsh }), ['ramp']).ramp,
    slightlyWorse: playAll(scenarios(few, { fault: { metric: 'errors', size: margin / 2 } }), ['ramp']).ramp,
    faults: faults.map(({ peers, ...fault }) => ({
      ...fault,
      tuned: Object.fromEntries(
        families.map(([name, slots]) => [
          name,
          { harm: peers.harm[slots[fault.metric]], misses: peers.misses[slots[fault.metric]] },
        ]),
      ),
    })),
  };
}
