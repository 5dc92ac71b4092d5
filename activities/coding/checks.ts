import type { Job } from '../../domain/board.ts';
import type { ActionContext } from '../../domain/context.ts';
import type { TestRun } from '../checks/checks.ts';
import { readReport } from '../checks/command.ts';
import type { Place, Shell } from '../commands/shell.ts';
import { removeReports } from '../junit/reports.ts';
import { enclosed } from './enclosure.ts';
import { hintFor } from './ending.ts';

/** It runs the agent's code, so it gets the agent's sandbox, less the model. */
export function runCheck(
  { shell, isolated }: { shell: Shell; isolated: boolean },
  job: Job,
  sha: string,
  context: ActionContext,
): Promise<TestRun> {
  const { check, setup, timeout, junit, hosts } = job;
  const { redact } = shell.secrets;
  const rules = { isolated, hosts, programs: [], log: context.log, redact };
  const before = async ({ cwd }: Place) => void (junit && (await removeReports(cwd, junit)));
  const command = { run: check, setup, timeout, env: [] };
  return enclosed(job, rules, ({ adapt, gateway }) =>
    shell.run({ command, sha, role: 'test', variables: {}, before, adapt }, context, async (exit, { cwd }) => ({
      ok: exit.ok,
      says: exit.unready ? `${exit.says}. ${hintFor(gateway)}` : exit.says,
      report: junit ? await readReport(cwd, junit, redact, context.signal) : undefined,
    })),
  );
}
