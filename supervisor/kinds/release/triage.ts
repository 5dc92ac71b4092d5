import type { SmokeTests, TestRun } from '../../../activities/checks/checks.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Finding } from '../../../domain/run.ts';
import type { Tally } from '../../../domain/state.ts';
import type { TestResult } from '../../../domain/tests.ts';
import { clip, count, some } from '../../../domain/text.ts';
import {
  controlFor,
  failsInANewWay,
  gistOf,
  judgeFailure,
  NO_RUNS,
  nextEvidence,
  plus,
  type Suspect,
  type TriageVerdict,
} from '../../../policies/triage.ts';
import type { Facts, Trial } from './facts.ts';
import { flakeFound } from './neighbours.ts';

export type Case = Suspect & { name: string; title: string; verdict: TriageVerdict };

/** More failures than this at once are no flakes. */
export const MOST_SUSPECTS = 100;
const MOST_WHOLE_RUNS = 6;
/** A version that may be broken is not left running while reruns go on and on. */
const MOST_MS = { production: 600_000, staging: 3_600_000 };

export const testsIn = ({ report }: TestRun): TestResult[] =>
  report && 'tests' in report ? report.tests.filter(({ outcome }) => outcome !== 'skipped') : [];

/** A test that is skipped or left out of its rerun has not passed it. */
export function tallyOf(result: TestResult | undefined): Tally {
  const failures = result?.outcome === 'passed' ? (result.failedAttempts ?? 0) : 1;
  const messages = failures > 0 && result?.message ? [gistOf(result.message)] : undefined;
  return { runs: failures + Number(result?.outcome === 'passed'), failures, messages };
}

export function casesOf(
  { suspects }: Trial,
  environment: string,
  facts: Facts,
  more: (name: string) => Tally = () => NO_RUNS,
): Case[] {
  const { verified } = facts.environment(environment);
  return suspects.map(({ name, title, tally }) => {
    const suspect = {
      candidate: tally,
      control: [controlFor(name, verified), more(name), flakeFound(facts, environment, name) ?? NO_RUNS].reduce(plus),
    };
    return { ...suspect, name, title, verdict: judgeFailure(suspect) };
  });
}

/** Reruns what failed until the evidence suffices, with the live version's record as the control. */
export async function rerun(
  first: Trial,
  environment: string,
  facts: Facts,
  context: ActionContext,
  mayControl = false,
): Promise<Finding<Trial>> {
  const smoke = facts.site(environment).smoke as SmokeTests;
  const place = { production: facts.isProduction(environment), mayControl };
  const deadline = Date.now() + MOST_MS[place.production ? 'production' : 'staging'];
  const trial = structuredClone(first);
  /** Of tests that are not suspects, in case they become so. */
  const passes = new Map<string, number>();
  let wholeRuns = 0;

  for (;;) {
    const cases = casesOf(trial, environment, facts);
    const open = cases.filter(({ verdict }) => verdict === 'undecided');
    const wanted = open.map((each) => nextEvidence(each, place));
    const conclude = (result: string, headline: string, shown: Case[]) => ({
      ok: result === 'flaky',
      result,
      summary: `${headline} in ${environment}: ${some(shown.map(explain))}`,
      detail: { ...trial, judged: cases.slice(0, MOST_SUSPECTS).map(({ name: _, ...judged }) => judged) },
    });
    const regressions = cases.filter(({ verdict }) => verdict === 'regression');
    if (regressions.length > 0 || cases.length > MOST_SUSPECTS)
      return conclude('regression', 'a regression', regressions.length > 0 ? regressions : cases);
    if (open.length === 0 && trial.isWhole) return conclude('flaky', count(cases.length, 'flake'), cases);
    if (open.length === 0 && wholeRuns === MOST_WHOLE_RUNS)
      return conclude('undecided', 'no run got to the end of the tests', cases);
    if (wanted.includes('nothing') || Date.now() > deadline)
      return conclude('undecided', 'undecided, which is not a pass,', open);
    if (wanted.includes('control')) return conclude('thin', 'too little is known of the live version', open);

    // A runner that stops at its first failure hides the tests behind it, so the last run is a whole one.
    const asked = open.length > 0 ? [...new Set(open.map(({ title }) => title))] : undefined;
    const run = await smoke.run(facts.run.sha, context, asked);
    const results = new Map(testsIn(run).map((result) => [result.name, result]));
    const failed = [...results.values()].filter(({ outcome }) => outcome === 'failed');
    for (const suspect of trial.suspects) {
      const result = results.get(suspect.name);
      if (result || open.some(({ name }) => name === suspect.name))
        suspect.tally = plus(suspect.tally, tallyOf(result));
      results.delete(suspect.name);
    }
    for (const result of results.values()) {
      const { name, title, outcome } = result;
      const runs = passes.get(name) ?? 0;
      if (outcome === 'failed')
        trial.suspects.push({ name, title, tally: plus({ runs, failures: 0 }, tallyOf(result)) });
      else passes.set(name, runs + 1);
    }
    if (asked) continue;
    wholeRuns++;
    const ran = testsIn(run);
    const usual = facts.environment(environment).verified[0]?.ran ?? Number.POSITIVE_INFINITY;
    trial.isWhole =
      failed.length === 0
        ? run.ok && ran.length > 0
        : ranToTheEnd(ran, trial.ran) || ran.length >= Math.max(usual, trial.ran);
    trial.ran = Math.max(trial.ran, ran.length);
  }
}

/** It went on after its last failure, and ran as many tests as expected. */
export const ranToTheEnd = (results: TestResult[], expected = 0): boolean =>
  results.at(-1)?.outcome === 'passed' && results.length >= expected;

export function explain(suspect: Case): string {
  const { title, candidate, control } = suspect;
  const before =
    control.runs > 0
      ? `${control.failures} of ${control.runs} up to the live version`
      : 'no record on the live version';
  return `"${clip(title, 100)}" failed ${candidate.failures} of ${candidate.runs} runs (${before}${failsInANewWay(suspect) ? ', and never with this message' : ''})`;
}
