import type { Command } from 'commander';
import { count } from '../domain/text.ts';
import type { Audit } from '../domain/views.ts';
import { get, orOffline } from './client.ts';
import { type Flags, result } from './output.ts';

export function addAssuranceCommands(program: Command): void {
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
