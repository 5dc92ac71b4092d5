import type { SmokeTests, TestRun } from '../../../activities/checks/checks.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Finding, TestTally } from '../../../domain/state.ts';
import { clip, count, formatDuration, some } from '../../../domain/text.ts';
import { pause } from '../../../domain/waiting.ts';
import { inEnvironment } from './define.ts';
import type { Details, Facts, Sighting } from './facts.ts';
import { rerun } from './triage.ts';
import { look, unlessRunning } from './versions.ts';

/** More failures than this at once are no flakes. */
const MOST_SUSPECTS = 100;
const BAD_ROUNDS = 2;

/** A result counts only if the candidate was answering both before and after it. */
async function onCandidate(
  environment: string,
  facts: Facts,
  context: ActionContext,
  test: () => Promise<Finding>,
): Promise<Finding> {
  const wrongVersion = async () =>
    unlessRunning(facts.run.sha, environment, await look(facts, environment, context, 'own'));
  const before = await wrongVersion();
  if (before) return before;
  const finding = await test();
  return (await wrongVersion()) ?? finding;
}

/** Promise 9: a check that did not run, found no tests or skipped them all has not passed. */
function judge(environment: string, { ok, says, report }: TestRun): Finding<Details['smoke']> {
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

  const ran = report.tests.filter(({ outcome }) => outcome !== 'skipped');
  const failed = ran.filter(({ outcome }) => outcome === 'failed');
  const failing = `${failed.length} of ${count(ran.length, 'test')} failed in ${environment}: ${some(failed.map(({ title }) => clip(title, 100)))}`;
  if (ran.length === 0) return broken(report.tests.length > 0 ? 'every test was skipped' : 'the report holds no tests');
  if (failed.length === 0 && !ok) return broken(`the report shows no failure, but the command ${says}`);
  if (failed.length > MOST_SUSPECTS) return { ok: false, result: 'regression', summary: failing };

  const retried = ran.flatMap(({ name, failedAttempts: failures }) =>
    failures ? [[name, { runs: failures + 1, failures }] as const] : [],
  );
  const tally: TestTally = Object.fromEntries(retried.slice(0, MOST_SUSPECTS));
  const detail = { tally, failures: failed.map(({ name, title, message }) => ({ name, title, message })) };
  if (failed.length > 0) return { ok: false, result: 'failed', summary: failing, detail };
  return { ok: true, result: 'passed', summary: `${count(ran.length, 'test')} passed in ${environment}`, detail };
}

const runOnce = async (environment: string, facts: Facts, context: ActionContext) =>
  judge(environment, await (facts.site(environment).smoke as SmokeTests).run(facts.run.sha, context));

export const smoke = inEnvironment({
  step: 'smoke',
  effect: 'read',
  title: (environment) => `smoke test ${environment}`,
  perform: (environment, facts, context) =>
    onCandidate(environment, facts, context, () => runOnce(environment, facts, context)),
});

export const triage = inEnvironment({
  step: 'triage',
  effect: 'read',
  title: (environment) => `triage the failures in ${environment}`,
  perform: (environment, facts, context) =>
    onCandidate(environment, facts, context, () =>
      rerun(facts.detail('smoke', environment)?.failures ?? [], environment, facts, context),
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
      return first.result === 'failed' ? rerun(first.detail?.failures ?? [], environment, facts, context) : first;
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
