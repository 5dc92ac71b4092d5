import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { SmokeTests, TestRun } from '../../activities/checks/checks.ts';
import { commandSmoke } from '../../activities/checks/command.ts';
import { Secrets } from '../../activities/commands/secrets.ts';
import type { Shell } from '../../activities/commands/shell.ts';
import type { EnvironmentConfig, ServiceConfig } from '../../domain/config.ts';
import type { TestResult } from '../../domain/tests.ts';
import type { SimulatedWorld } from './world.ts';

const SMOKE = { run: './smoke.sh', junit: 'reports/*.xml', env: [] };

const escaped = (text = '') => text.replace(/[<>&"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function asJunit(tests: TestResult[]): string {
  const cases = tests.map(({ title, outcome, message }) => {
    const inside = { passed: '', skipped: '<skipped/>', failed: `<failure message="${escaped(message)}"/>` }[outcome];
    return `<testcase name="${escaped(title)}">${inside}</testcase>`;
  });
  return `<testsuite>${cases.join('')}</testsuite>`;
}

/** Where the repository has reports of its own, the command's are written beside them, for Belay's real reader. */
export const inCheckout = (
  world: SimulatedWorld,
  service: ServiceConfig,
  environment: EnvironmentConfig,
  command: SmokeTests,
): SmokeTests => ({
  run(sha, context, only) {
    const old = Object.entries(world.source.filesAt(sha)).filter(([path]) => path.startsWith('reports/'));
    if (old.length === 0) return command.run(sha, context, only);

    const run: Shell['run'] = async (job, _, read) => {
      const tree = world.scratch();
      const write = async (path: string, content: string) => {
        await mkdir(dirname(join(tree, path)), { recursive: true });
        await writeFile(join(tree, path), content);
      };
      const place = { tree, cwd: tree, scratch: tree, index: '' };
      for (const [path, content] of old) await write(path, content);
      await job.before?.(place);
      const { ok, says, report }: TestRun = await command.run(sha, context, only);
      if (report && 'tests' in report) await write('reports/smoke.xml', asJunit(report.tests));
      return (read as NonNullable<typeof read>)({ ok, says, code: Number(!ok), timedOut: false, stdout: '' }, place);
    };
    return commandSmoke({ run, secrets: new Secrets() }, service, environment, SMOKE).run(sha, context, only);
  },
});
