import type { SmokeTests, TestRun } from '../../../activities/checks/checks.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Finding } from '../../../domain/run.ts';
import { clip, count, formatDuration, some } from '../../../domain/text.ts';
import { lookUntil, pause } from '../../../domain/waiting.ts';
import { mayControl } from './control.ts';
import { inEnvironment } from './define.ts';
import type { Details, Facts, Sighting, Trial } from './facts.ts';
import { MOST_SUSPECTS, ranToTheEnd, rerun, tallyOf, testsIn } from './triage.ts';
import { look, unlessRunning } from './versions.ts';

/** One unanswered question is no outage. */
const BLIP_MS = 15_000;
const BAD_ROUNDS = 2;

/** A result counts only if the candidate was answering both before and after it. */
async function onCandidate(
  environment: string,
  facts: Facts,
  context: ActionContext,
  test: () => Promise<Finding>,
): Promise<Finding> {
  const patience = Math.min(BLIP_MS, facts.site(environment).config.deadlines.outage);
  const answer = () =>
    lookUntil(
      patience,
      context.signal,
      () => look(facts, environment, context, 'own'),
      ({ down }) => down === undefined,
    );
  const wrongVersion = async () => unlessRunning(facts.run.sha, environment, await answer());
  const before = await wrongVersion();
  if (before) return before;
  const finding = await test();
  return (await wrongVersion()) ?? finding;
}

/** Promise 9: a check that did not run, found no tests or skipped them all has not passed. */
function judge(environment: string, run: TestRun, expected?: number): Finding<Details['smoke']> {
  const { ok, says, report } = run;
  const broken = (why: string) => ({
    ok: false,
    result: 'broken',
    summary: `the smoke tests in ${environment} did not pass: ${why}`,
  });
  if (!report)
    return ok
      ? { ok, result: 'passed', summary: `the smoke command passed in ${environment}` }
      : broken(`the command ${says}`);
  if ('unreadable' in report) return broken(`the command ${says}, and ${report.unreadable}`);

  const ran = testsIn(run);
  const failed = ran.filter(({ outcome }) => outcome === 'failed');
  const failing = `${failed.length} of ${count(ran.length, 'test')} failed in ${environment}: ${some(failed.map(({ title }) => clip(title, 100)))}`;
  if (ran.length === 0) return broken(report.tests.length > 0 ? 'every test was skipped' : 'the report holds no tests');
  if (failed.length === 0 && !ok) return broken(`the report shows no failure, but the command ${says}`);
  if (failed.length > MOST_SUSPECTS) return { ok: false, result: 'regression', summary: failing };

  const retried = ran.filter(({ failedAttempts }) => failedAttempts).slice(0, MOST_SUSPECTS);
  const detail = {
    retried: Object.fromEntries(retried.map((test) => [test.name, tallyOf(test)])),
    suspects: failed.map((test) => ({ name: test.name, title: test.title, tally: tallyOf(test) })),
    ran: ran.length,
    isWhole: ranToTheEnd(ran, expected),
  };
  if (failed.length > 0) return { ok: false, result: 'failed', summary: failing, detail };
  return { ok: true, result: 'passed', summary: `${count(ran.length, 'test')} passed in ${environment}`, detail };
}

const runOnce = async (environment: string, facts: Facts, context: ActionContext) =>
  judge(
    environment,
    await (facts.site(environment).smoke as SmokeTests).run(facts.run.sha, context),
    facts.environment(environment).verified[0]?.ran,
  );

export const smoke = inEnvironment({
  step: 'smoke',
  effect: 'read',
  title: (environment) => `smoke test ${environment}`,
  perform: (environment, facts, context) =>
    onCandidate(environment, facts, context, () => runOnce(environment, facts, context)),
});

/** After a control run the reruns go on from where they stopped. */
function trialSoFar(environment: string, facts: Facts): Trial {
  const { suspects, ran, isWhole } = (
    facts.detail('control', environment) ? facts.detail('triage', environment) : facts.detail('smoke', environment)
  ) as Trial;
  return { suspects, ran, isWhole };
}

export const triage = inEnvironment({
  step: 'triage',
  effect: 'read',
  title: (environment) => `triage the failures in ${environment}`,
  perform: (environment, facts, context) =>
    onCandidate(environment, facts, context, () =>
      rerun(trialSoFar(environment, facts), environment, facts, context, mayControl(environment, facts)),
    ),
});

export const watch = inEnvironment({
  step: 'watch',
  effect: 'read',
  title: (environment) => `watch ${environment}`,
  async perform(environment, facts, context): Promise<Finding<Sighting>> {
    const { config, smoke } = facts.site(environment);
    const { for: span, every } = config.watch as { for: number; every: number };
    const round = async (): Promise<Finding> => {
      if (!smoke) return { ok: true, result: 'passed', summary: '' };
      const first = await runOnce(environment, facts, context);
      return first.result === 'failed' ? rerun(first.detail as Trial, environment, facts, context) : first;
    };

    const began = performance.now();
    const elapsed = () => performance.now() - began;
    for (let rounds = 1, bad = 0; ; rounds++) {
      // A bad round is looked at again soon: one blip rolls nothing back, and a real fault is not left to run.
      await pause(Math.min(every, bad > 0 ? 2000 : Math.max(0, span - elapsed())), context.signal);
      const finding = await onCandidate(environment, facts, context, round);
      bad = finding.ok ? 0 : bad + 1;
      if (bad === BAD_ROUNDS || ['regression', 'unexpected'].includes(finding.result)) {
        const result = ['down', 'unexpected'].includes(finding.result) ? finding.result : 'unhealthy';
        return {
          ...(finding as Finding<Sighting>),
          result,
          summary: `after ${formatDuration(elapsed())} of watching, ${finding.summary}`,
        };
      }
      if (finding.ok && elapsed() >= span) {
        return {
          ok: true,
          result: 'healthy',
          summary: `${environment} stayed healthy for ${formatDuration(span)} (${count(rounds, 'check')})`,
        };
      }
    }
  },
});
