import type { SmokeTests } from '../../../activities/checks/checks.ts';
import type { Finding } from '../../../domain/run.ts';
import type { TestTally } from '../../../domain/state.ts';
import { short, some } from '../../../domain/text.ts';
import { lookUntil } from '../../../domain/waiting.ts';
import { plus, TRIAGE, tallyIn } from '../../../policies/triage.ts';
import { inEnvironment } from './define.ts';
import type { Details, Facts, Trial } from './facts.ts';
import { scriptsLackingIn } from './restore.ts';
import { casesOf, explain, tallyOf, testsIn } from './triage.ts';
import { look, unlessRunning } from './versions.ts';

/** Once, before production, and only where going back is safe. */
export const mayControl = (environment: string, facts: Facts): boolean =>
  facts.run.kind !== 'observe' &&
  !facts.isProduction(environment) &&
  facts.detail('inspect', environment)?.rollbackTo !== undefined &&
  facts.changeFor(environment).migrations.length === 0 &&
  !facts.detail('control', environment);

/** Puts the live version back for a while, to learn how often the suspects fail without the candidate. */
export const control = inEnvironment({
  step: 'control',
  effect: 'change',
  title: (environment) => `try the failed tests on the live version in ${environment}`,

  async perform(environment, facts, context): Promise<Finding<Details['control']>> {
    const { target, config, smoke } = facts.site(environment);
    const live = facts.detail('inspect', environment)?.rollbackTo as string;
    const trial = facts.detail('triage', environment) as Trial;
    const lookAgain = () => look(facts, environment, context, 'trusted');
    const switchTo = async (sha: string) => {
      // Each switch is new work, whatever an earlier one noted.
      const fresh = { ...context, note: undefined };
      const { ok, says } = await (sha === live
        ? target.rollback(sha, fresh, await scriptsLackingIn(sha, facts, context))
        : target.deploy(sha, fresh));
      if (!ok) return { ok, result: 'failed', summary: `the deploy of ${short(sha)} to ${environment} ${says}` };
      return unlessRunning(
        sha,
        environment,
        await lookUntil(config.deadlines.rollout, context.signal, lookAgain, (seen) => seen.running === sha),
      );
    };

    const now = await lookAgain();
    const obstacle =
      now.running === live ? undefined : (unlessRunning(facts.run.sha, environment, now) ?? (await switchTo(live)));
    if (obstacle) return { ...obstacle, detail: undefined };

    const tests: TestTally = {};
    const judged = () => casesOf(trial, environment, facts, (name) => tallyIn(tests, name));
    for (let round = 0; round < TRIAGE.controlRuns; round++) {
      const cases = judged();
      const open = cases.filter(({ verdict }) => verdict === 'undecided');
      if (open.length === 0 || cases.some(({ verdict }) => verdict === 'regression')) break;
      // With its own tests: one that the live version does not have says nothing about it.
      const results = testsIn(
        await (smoke as SmokeTests).run(live, context, [...new Set(open.map(({ title }) => title))]),
      );
      const known = results.filter(({ name }) => open.some((each) => each.name === name));
      for (const result of known) tests[result.name] = plus(tallyIn(tests, result.name), tallyOf(result));
      if (known.length === 0) break;
    }

    const moved = unlessRunning(live, environment, await lookAgain());
    if (moved) return { ...moved, detail: undefined };
    const detail = { sha: live, tests };
    const regressions = judged().filter(({ verdict }) => verdict === 'regression');
    if (regressions.length > 0)
      return {
        ok: false,
        result: 'regression',
        summary: `a regression in ${environment}: ${some(regressions.map(explain))}`,
        detail,
      };
    const stuck = await switchTo(facts.run.sha);
    return stuck
      ? { ...stuck, detail }
      : { ok: true, result: 'measured', summary: `${some(judged().map(explain))}; the candidate is back`, detail };
  },
  recover: async () => 'redo',
});
