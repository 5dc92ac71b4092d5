import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command, EnvironmentConfig, ServiceConfig, Smoke } from '../../domain/config.ts';
import { InputError } from '../../domain/errors.ts';
import type { Place, Shell } from '../commands/shell.ts';
import { variablesFor } from '../commands/variables.ts';
import { readReports, removeReports } from '../junit/reports.ts';
import type { Ci, SmokeTests, TestRun } from './checks.ts';

const CI_MS = 3_600_000;
const SMOKE_MS = 900_000;

export const commandCi = (shell: Shell, service: ServiceConfig, ci: Command): Ci => ({
  async check(sha, context) {
    const command = { ...ci, timeout: ci.timeout ?? CI_MS };
    const { ok, says } = await shell.run(
      { command, sha, role: 'test', variables: variablesFor(service, undefined, sha) },
      context,
    );
    return { ok, says: `\`${shell.secrets.redact(ci.run)}\` ${ok ? 'passed' : says}` };
  },
});

/** `realTitles` is given each title that had to be redacted. */
export async function readReport(
  cwd: string,
  pattern: string,
  redact: (text: string) => string,
  signal: AbortSignal,
  realTitles?: Map<string, string>,
): Promise<TestRun['report']> {
  try {
    const { files, tests } = await readReports(cwd, pattern, signal);
    if (files === 0) return { unreadable: `it wrote no report at ${pattern}` };
    const safe = tests.map((test) => ({
      ...test,
      name: redact(test.name),
      title: redact(test.title),
      message: test.message && redact(test.message),
    }));
    for (const { title } of tests) if (redact(title) !== title) realTitles?.set(redact(title), title);
    return { tests: safe };
  } catch (error) {
    if (error instanceof InputError) return { unreadable: redact(error.message) };
    throw error;
  }
}

export function commandSmoke(
  shell: Pick<Shell, 'run' | 'secrets'>,
  service: ServiceConfig,
  environment: EnvironmentConfig,
  smoke: Smoke,
): SmokeTests {
  const command = { ...smoke, timeout: smoke.timeout ?? SMOKE_MS };
  const { junit } = smoke;
  const { redact } = shell.secrets;
  /** The command must be asked for a test by its real name. */
  const realTitles = new Map<string, string>();

  return {
    run(sha, context, only) {
      const before = async ({ cwd, scratch }: Place) => {
        if (junit) await removeReports(cwd, junit);
        if (!only) return undefined;
        const list = join(scratch, 'belay-tests');
        // An earlier rerun could have left a link here.
        await rm(list, { force: true, recursive: true });
        await writeFile(
          list,
          only.map((name) => `${(realTitles.get(name) ?? name).replace(/[\r\n]+/g, ' ')}\n`).join(''),
        );
        return { BELAY_TESTS: list };
      };
      const reuse = smoke.setup && context.id;
      const job = {
        command,
        sha,
        role: 'test' as const,
        reuse,
        before,
        variables: variablesFor(service, environment, sha),
      };
      return shell.run(job, context, async ({ ok, says, timedOut }, { cwd }): Promise<TestRun> => {
        if (!junit) return { ok, says };
        // What a killed run had written so far says nothing of the tests that it never reached.
        return {
          ok,
          says,
          report: timedOut
            ? { unreadable: 'its report is incomplete' }
            : await readReport(cwd, junit, redact, context.signal, realTitles),
        };
      });
    },
  };
}
