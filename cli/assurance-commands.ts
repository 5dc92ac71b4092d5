import type { Command } from 'commander';
import { count } from '../domain/text.ts';
import type { Audit, EvalReport, TrustView } from '../domain/views.ts';
import { get, installationFolder, NotRunning, post } from './client.ts';
import { type Flags, progress, result } from './output.ts';
import * as render from './render.ts';

/** Works on the folder itself when no supervisor is running there. */
const orOffline = <T>(
  online: Promise<T>,
  offline: (module: typeof import('../main/offline.ts'), folder: string) => Promise<T>,
) =>
  online.catch(async (error) => {
    if (!(error instanceof NotRunning) || process.env.BELAY_SERVER) throw error;
    return offline(await import('../main/offline.ts'), installationFolder());
  });

export function addAssuranceCommands(program: Command): void {
  program
    .command('eval')
    .description('run the agent and the gate, under your policy, against a simulated world')
    .action(async (flags: Flags) => {
      const report = await orOffline(post<EvalReport>('/evals'), ({ evaluateOffline }, folder) =>
        evaluateOffline(folder, progress),
      );
      result(flags, report, render.evals);
      if (report.failed > 0) process.exitCode = 1;
    });

  program
    .command('trust')
    .description('the level in force for each service, and why')
    .action(async (flags: Flags) => result(flags, await get<TrustView[]>('/trust'), render.trust));

  program
    .command('audit')
    .description('the ledger')
    .command('verify')
    .description('check that no entry has been changed or removed')
    .action(async (flags: Flags) => {
      const audit = await orOffline(get<Audit>('/audit'), ({ auditOffline }, folder) => auditOffline(folder));
      result(flags, audit, ({ ok, entries, hash, problem }) =>
        ok
          ? `The ledger is intact: ${count(entries, 'record')}, ending in ${hash}.`
          : `The ledger is damaged: ${problem}. Restore it from a backup.`,
      );
      if (!audit.ok) process.exitCode = 1;
    });
}
