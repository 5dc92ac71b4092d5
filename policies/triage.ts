import type { VerifiedVersion } from '../domain/state.ts';

export interface Tally {
  runs: number;
  failures: number;
}

/** A test that failed on its first run against the candidate. */
export interface Suspect {
  reruns: Tally;
  /** The same test on the live version and those just before it. */
  control: Tally;
}

export type TriageVerdict = 'flaky' | 'regression' | 'undecided';

export const MOST_RERUNS = 12;
const CONTROL_VERSIONS = 10;
// How much better one explanation must fit than the other. They differ because flakes are far more common.
const ODDS_TO_EXCUSE = 3;
const ODDS_TO_BLAME = 100;
/** A regression is taken to fail at least this share of the runs that would have passed. */
const LEAST_HARM = 0.3;

const spread = (points: number, at: (share: number) => number) =>
  Array.from({ length: points }, (_, i) => at((i + 0.5) / points));
/** Flake rates span orders of magnitude, so each order from 0.1% to 90% is given the same weight. */
const FLAKE_RATES = spread(40, (share) => 0.001 * 900 ** share);
/** Half of all regressions fail every time. */
const HARMS = [...spread(10, (share) => LEAST_HARM + (1 - LEAST_HARM) * share), ...spread(10, () => 1)];

const likelihood = (rate: number, { runs, failures }: Tally) => rate ** failures * (1 - rate) ** (runs - failures);

/** How much better "it flakes as it did before" explains the candidate's runs than "it got much worse". */
function flakeOdds({ reruns, control }: Suspect): number {
  const candidate = { runs: reruns.runs + 1, failures: reruns.failures + 1 };
  let same = 0;
  let worse = 0;
  for (const rate of FLAKE_RATES) {
    const weight = likelihood(rate, control);
    same += weight * likelihood(rate, candidate);
    for (const harm of HARMS) worse += (weight * likelihood(rate + (1 - rate) * harm, candidate)) / HARMS.length;
  }
  return same / worse;
}

/** `undecided` asks for another rerun, and after the last one is not a pass. */
export function judgeFailure(suspect: Suspect): TriageVerdict {
  const { runs, failures } = suspect.reruns;
  const odds = flakeOdds(suspect);
  if (odds >= ODDS_TO_EXCUSE && failures < runs) return 'flaky';
  // One failed rerun is too little to roll a release back for.
  if (odds <= 1 / ODDS_TO_BLAME && failures >= 2) return 'regression';
  return 'undecided';
}

/** A version on which a test is not listed passed it at the first try. */
export function controlFor(test: string, verified: readonly VerifiedVersion[]): Tally {
  const control = { runs: 0, failures: 0 };
  for (const { tests } of verified.slice(0, CONTROL_VERSIONS)) {
    if (!tests) continue;
    const tally = Object.hasOwn(tests, test) ? tests[test] : undefined;
    control.runs += tally?.runs ?? 1;
    control.failures += tally?.failures ?? 0;
  }
  return control;
}
