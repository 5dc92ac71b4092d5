import type { SmokeTests } from '../../../activities/checks/checks.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Finding } from '../../../domain/state.ts';
import { clip, count, some } from '../../../domain/text.ts';
import { controlFor, judgeFailure, MOST_RERUNS, type Suspect, type TriageVerdict } from '../../../policies/triage.ts';
import type { Details, Facts, Failure } from './facts.ts';

type Case = Failure & Suspect & { verdict: TriageVerdict };

/** Reruns what failed until the evidence suffices, with the live version's record as the control. */
export async function rerun(
  failures: Failure[],
  environment: string,
  facts: Facts,
  context: ActionContext,
): Promise<Finding<Details['triage']>> {
  const smoke = facts.site(environment).smoke as SmokeTests;
  const { verified } = facts.environment(environment);
  const cases = failures.map((failure): Case => {
    return {
      ...failure,
      reruns: { runs: 0, failures: 0 },
      control: controlFor(failure.name, verified),
      verdict: 'undecided',
    };
  });
  const having = (verdict: TriageVerdict) => cases.filter((each) => each.verdict === verdict);

  for (
    let round = 0;
    round < MOST_RERUNS && having('undecided').length > 0 && having('regression').length === 0;
    round++
  ) {
    const open = having('undecided');
    const { report } = await smoke.run(facts.run.sha, context, [...new Set(open.map(({ title }) => title))]);
    const passed = new Set(
      report && 'tests' in report
        ? report.tests.filter(({ outcome }) => outcome === 'passed').map(({ name }) => name)
        : [],
    );
    for (const each of open) {
      // A test that is skipped or left out of the rerun has not passed it.
      each.reruns = { runs: each.reruns.runs + 1, failures: each.reruns.failures + Number(!passed.has(each.name)) };
      each.verdict = judgeFailure(each);
    }
  }

  const result = (['regression', 'undecided'] as const).find((verdict) => having(verdict).length > 0) ?? 'flaky';
  const headline = {
    regression: 'a regression',
    undecided: 'undecided, which is not a pass',
    flaky: count(cases.length, 'flake'),
  }[result];
  const tally = Object.fromEntries(
    cases.map(({ name, reruns }) => [name, { runs: reruns.runs + 1, failures: reruns.failures + 1 }]),
  );
  return {
    ok: result === 'flaky',
    result,
    summary: `${headline} in ${environment}: ${some(having(result).map(explain))}`,
    detail: { tally },
  };
}

function explain({ title, reruns, control }: Case): string {
  const before =
    control.runs > 0
      ? `${control.failures} of ${control.runs} up to the live version`
      : 'no record on the live version';
  return `"${clip(title, 100)}" failed ${reruns.failures + 1} of ${reruns.runs + 1} runs (${before})`;
}
