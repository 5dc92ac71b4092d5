// Flake or regression: it judges this failure against the live version, never the test's reputation.
import type { Tally, TestTally, VerifiedVersion } from '../domain/state.ts';

/** A test that has failed on the candidate. */
export interface Suspect {
  candidate: Tally;
  /** The same test on the live version and those just before it. */
  control: Tally;
}

export type TriageVerdict = 'flaky' | 'regression' | 'undecided';

export const TRIAGE = {
  // How much better one explanation must fit than the other. They differ because flakes are far more common.
  oddsToExcuse: 3.5,
  oddsToBlame: 1000,
  /** What it counts against a flake that the live version never failed with this message. */
  newMessage: 10,
  /** Runs of the candidate before a thin record is worth a trip back to the live version. */
  runsBeforeControl: 8,
  controlRuns: 50,
  mostRuns: { staging: 80, production: 12 },
};
type Tuning = typeof TRIAGE;

export const NO_RUNS: Tally = { runs: 0, failures: 0 };
const CONTROL_VERSIONS = 20;
/** With no failure on record, this many in a row end the reruns. */
const NEVER_PASSES = 10;
const MESSAGES_KEPT = 8;
/** A regression is taken to fail at least this share of the runs that would have passed. */
const LEAST_HARM = 0.3;

const spread = (points: number, at: (share: number) => number) =>
  Array.from({ length: points }, (_, i) => at((i + 0.5) / points));
/** Flake rates span orders of magnitude, so they are spread evenly in log-odds, from 0.1% to 90%. */
const FLAKE_RATES = spread(48, (share) => 1 / (1 + Math.exp(6.9 - 9.1 * share)));
/** A third of all regressions fail every time. */
const HARMS = [...spread(10, (share) => LEAST_HARM + (1 - LEAST_HARM) * share), ...spread(5, () => 1)];

const likelihood = (rate: number, { runs, failures }: Tally) => rate ** failures * (1 - rate) ** (runs - failures);
const logLikelihood = (rate: number, { runs, failures }: Tally) =>
  failures * Math.log(rate) + (runs - failures) * Math.log1p(-rate);

/** How much better "it flakes as it did before" explains the candidate's runs than "it got much worse". */
function flakeOdds({ candidate, control }: Suspect): number {
  const fits = FLAKE_RATES.map((rate) => logLikelihood(rate, control));
  const best = Math.max(...fits);
  let same = 0;
  let worse = 0;
  for (const [index, rate] of FLAKE_RATES.entries()) {
    const weight = Math.exp((fits[index] as number) - best);
    if (weight < 1e-9) continue;
    same += weight * likelihood(rate, candidate);
    for (const harm of HARMS) worse += (weight * likelihood(rate + (1 - rate) * harm, candidate)) / HARMS.length;
  }
  return same / worse;
}

export const failsInANewWay = ({ candidate, control }: Suspect): boolean =>
  !!control.messages?.length && !!candidate.messages?.some((message) => !control.messages?.includes(message));

export function judgeFailure(suspect: Suspect, tuning: Tuning = TRIAGE): TriageVerdict {
  const { runs, failures } = suspect.candidate;
  if (failures === runs && runs >= NEVER_PASSES && suspect.control.failures === 0) return 'regression';
  const odds = flakeOdds(suspect) / (failsInANewWay(suspect) ? tuning.newMessage : 1);
  if (odds >= tuning.oddsToExcuse && failures < runs) return 'flaky';
  // Two failures are too few to roll a release back for.
  return odds <= 1 / tuning.oddsToBlame && failures >= 3 ? 'regression' : 'undecided';
}

/** What would best settle an undecided test. After `nothing` it stays undecided, which is not a pass. */
export function nextEvidence(
  { candidate, control }: Suspect,
  place: { production: boolean; mayControl: boolean },
  tuning: Tuning = TRIAGE,
) {
  // A test that has never passed needs no control.
  const isMixed = candidate.failures < candidate.runs && candidate.failures > 1;
  // The more that is known of the live version already, the longer reruns are tried first.
  const isDue = candidate.runs >= Math.min(tuning.runsBeforeControl + control.runs, tuning.mostRuns.staging / 2);
  if (place.mayControl && isMixed && isDue) return 'control';
  return candidate.runs < tuning.mostRuns[place.production ? 'production' : 'staging'] ? 'rerun' : 'nothing';
}

export function plus(a: Tally, b: Tally): Tally {
  const messages = [...new Set([...(a.messages ?? []), ...(b.messages ?? [])])].slice(0, MESSAGES_KEPT);
  return { runs: a.runs + b.runs, failures: a.failures + b.failures, ...(messages.length > 0 && { messages }) };
}

/** A failure's first line, without the numbers and ids that differ from one run to the next. Status codes stay. */
export const gistOf = (message = ''): string =>
  (message.trim().split('\n', 1)[0] as string)
    .replace(/\b(?![1-5]\d\d\b(?! ?ms|\.\d))[\w.:-]*\d[\w.:-]*/g, '#')
    .slice(0, 80);

/** Own keys only: a test may be called `constructor`. */
export const tallyIn = (tests: TestTally, name: string, unlisted: Tally = NO_RUNS): Tally =>
  (Object.hasOwn(tests, name) && tests[name]) || unlisted;

/** A version on which a test is not listed passed it at the first try. */
export const controlFor = (test: string, verified: readonly VerifiedVersion[]): Tally =>
  verified
    .slice(0, CONTROL_VERSIONS)
    .flatMap(({ tests }) => (tests ? tallyIn(tests, test, { runs: 1, failures: 0 }) : []))
    .reduce(plus, NO_RUNS);
