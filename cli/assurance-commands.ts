import type { Command } from 'commander';
import { count } from '../domain/text.ts';
import type { Audit, TrustView } from '../domain/views.ts';
import { get, orOffline } from './client.ts';
import { type Flags, result } from './output.ts';
import * as render from './render.ts';

export function addAssuranceCommands(program: Command): void {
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
