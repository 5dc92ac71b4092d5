// Flaky test or regression, with the flake rates of real tests.
import { controlFor, judgeFailure, NO_RUNS, nextEvidence, plus, TRIAGE } from '../policies/triage.ts';
import { publicLines } from './data.js';
import { printTable, SEED, share } from './measure.js';
import { seeded } from './random.js';

const CASES = 6000 * Number(process.env.SCALE ?? 1);

/** Belay's triage of one failure, step for step as the supervisor takes it. */
function triage(run, runLive, record, tuning) {
  const suspect = { candidate: { runs: 1, failures: 1 }, control: record };
  let measured = NO_RUNS;
  let mayControl = true;
  for (let verdict = judgeFailure(suspect, tuning); ; verdict = judgeFailure(suspect, tuning)) {
    const next = verdict === 'undecided' ? nextEvidence(suspect, { production: false, mayControl }, tuning) : 'nothing';
    if (next === 'nothing')
      return {
        excused: verdict === 'flaky',
        tally: suspect.candidate,
        measured,
        reruns: suspect.candidate.runs - 1 + measured.runs,
        controlled: !mayControl,
      };
    if (next === 'rerun') suspect.candidate = plus(suspect.candidate, run());
    for (
      let round = 0;
      next === 'control' && round < tuning.controlRuns && judgeFailure(suspect, tuning) === 'undecided';
      round++
    ) {
      measured = plus(measured, runLive());
      suspect.control = plus(record, measured);
    }
    mayControl &&= next !== 'control';
  }
}

export function trial(rates, releasesBefore, seed, tuning = TRIAGE) {
  const random = seeded(seed);
  const runner = (rate) => () => ({ runs: 1, failures: Number(random.next() < rate) });
  /** Only releases whose first run failed are of interest, so a test is drawn by how often it fails. */
  const failing = (draw) => {
    for (;;) {
      const drawn = draw();
      if (random.next() < drawn.now) return drawn;
    }
  };
  const flake = () => ((rate) => ({ before: rate, now: rate }))(random.pick(rates));
  const regression = () => {
    const before = random.next() < 1 / 3 ? random.pick(rates) : 0;
    return { before, now: before + (1 - before) * random.between(0.3, 1) };
  };

  function decide({ before, now }) {
    const verified = [];
    for (let release = 0; release < releasesBefore; release++) {
      if (random.next() >= before) verified.unshift({ tests: {} });
      else {
        const { excused, tally, measured } = triage(runner(before), runner(before), controlFor('t', verified), tuning);
        if (verified[0] && measured.runs > 0)
          verified[0] = { tests: { t: plus(controlFor('t', verified.slice(0, 1)), measured) } };
        if (excused) verified.unshift({ tests: { t: tally } });
      }
    }
    const record = controlFor('t', verified);
    const retries = [1, 2, 3].find(() => random.next() >= now);
    return {
      Belay: triage(runner(now), runner(before), record, tuning),
      'Retry three times': { excused: retries !== undefined, reruns: retries ?? 3 },
      Reputation: { excused: record.failures > 0, reruns: 0 },
      Block: { excused: false, reruns: 0 },
    };
  }
  const [good, bad] = [flake, regression].map((draw) => Array.from({ length: CASES }, () => decide(failing(draw))));
  return { good, bad };
}

export function flakeRates() {
  return publicLines('flake-rates.csv')
    ?.slice(1)
    .map((line) => line.split(',').slice(1).map(Number))
    .map(([failing, passing]) => failing / (failing + passing));
}

export async function flakes() {
  const rates = flakeRates();
  if (!rates) return;
  const rows = [20, 0].flatMap((releasesBefore) => {
    const { good, bad } = trial(rates, releasesBefore, SEED);
    const count = (cases, rule, key) => cases.reduce((sum, each) => sum + Number(each[rule][key] ?? 0), 0);
    return Object.keys(good[0])
      .filter((rule) => releasesBefore > 0 || rule === 'Belay')
      .map((rule) => [
        releasesBefore > 0 ? rule : `${rule}, with no record at all`,
        share(count(bad, rule, 'excused'), CASES),
        share(CASES - count(good, rule, 'excused'), CASES),
        [good, bad].map((cases) => (count(cases, rule, 'reruns') / CASES).toFixed(1)).join(' / '),
        share(count(good, rule, 'controlled'), CASES),
      ]);
  });
  printTable(
    [
      'Rule',
      'Regressions let through',
      'Flaky good releases blocked',
      'Reruns: flake / regression',
      'Flakes that needed a control run',
    ],
    rows,
  );
}
