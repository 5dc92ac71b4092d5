import type { SmokeTests, TestRun } from '../../activities/checks/checks.ts';
import type { TestResult } from '../../domain/tests.ts';
import { type Conduct, isDue } from '../scenario.ts';
import type { SimulatedEnvironment } from './environment.ts';
import type { SimulatedWorld } from './world.ts';

const WITHOUT_RESULTS: Partial<Record<Conduct['smoke'], TestRun>> = {
  'cannot-start': { ok: false, says: 'exited with 127', report: { unreadable: 'it wrote no report' } },
  'no-report': { ok: true, says: 'exited with 0', report: { unreadable: 'it wrote no report' } },
  'no-tests': { ok: true, says: 'exited with 0', report: { tests: [] } },
};

export function simulatedTests(world: SimulatedWorld, environment: SimulatedEnvironment): SmokeTests {
  const { name: where, conduct } = environment;
  const others = Array.from({ length: 8 + Math.floor(world.dice('tests') * 12) }, (_, index) => `page ${index + 1}`);
  const all = [...Object.keys(conduct.tests), ...others];
  const runs = new Map<string, number>();
  const passed = new Set<string>();

  function attempt(name: string, sha: string | undefined, mode: Conduct['smoke']): TestResult {
    if (mode === 'skips-all') return { name, title: name, outcome: 'skipped' };
    const key = `${sha} ${name}`;
    const index = runs.get(key) ?? 0;
    runs.set(key, index + 1);
    const test = conduct.tests[name];
    const fails = test
      ? isDue(sha === world.candidate ? test.fails : test.failsOnLive, index)
      : mode === 'fails-later' && index > 0;
    if (fails) return { name, title: name, outcome: 'failed', message: test?.message ?? 'out of memory' };
    passed.add(key);
    return { name, title: name, outcome: 'passed' };
  }

  return {
    async run(_, context, only = all) {
      await world.reach('smoke', where, context);
      world.print('smoke', context);
      const sha = environment.running;
      const mode = sha === world.candidate ? conduct.smoke : 'works';
      const nothing = WITHOUT_RESULTS[mode];
      if (nothing) return nothing;

      const tests: TestResult[] = [];
      for (const name of only) {
        tests.push(attempt(name, sha, mode));
        if (mode === 'stops-at-first-failure' && tests.at(-1)?.outcome === 'failed') break;
      }
      const failed = tests.filter(({ outcome }) => outcome === 'failed');
      for (const { title, message } of failed) context.log(`FAIL ${title}: ${message}\n`);
      if (mode !== 'exits-badly' && all.every((name) => passed.has(`${sha} ${name}`)))
        world.note({ what: 'tests-passed', environment: where, sha }, context);
      const ok = failed.length === 0 && mode !== 'exits-badly';
      return { ok, says: `exited with ${Number(!ok)}`, report: { tests } };
    },
  };
}
