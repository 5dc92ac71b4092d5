import type { Command } from 'commander';
import { count } from '../domain/text.ts';
import type { Audit } from '../domain/views.ts';
import { get, installationFolder, orOffline } from './client.ts';
import { type Flags, result } from './output.ts';

export function addLedgerCommands(program: Command): void {
  program
    .command('backup <file>')
    .description('copy the ledger; Belay may be running')
    .action(async (file: string, flags: Flags) => {
      const { backUp } = await import('../main/backup.ts');
      result(flags, await backUp(installationFolder(), file), () => `The ledger is copied to ${file}.`);
    });

  program
    .command('restore [file]')
    .description('check a backup and put it in place, halted; after pg_restore, name no file')
    .action(async (file: string | undefined, flags: Flags) => {
      const { restore, distrustRestored } = await import('../main/backup.ts');
      const folder = installationFolder();
      const restored: Audit & { replaced?: string } = await (file === undefined
        ? distrustRestored(folder)
        : restore(folder, file));
      result(flags, restored, ({ entries, replaced }) =>
        [
          `Restored ${count(entries, 'record')}.${replaced ? ` The ledger that was here is now ${replaced}.` : ''}`,
          'Every record starts again at hitl, and every personal token is revoked: `belay token create` makes new ones.',
          'Everything is halted. Start Belay, compare `belay status` with what is live, then `belay resume --all`.',
        ].join('\n'),
      );
    });

  program
    .command('audit')
    .description('check the ledger')
    .command('verify')
    .description('check that no entry has been changed or removed')
    .action(async (flags: Flags) => {
      const audit = await orOffline(get<Audit>('/audit'), ({ auditOffline }, folder) => auditOffline(folder));
      result(flags, audit, ({ ok, entries, hash, problem }) =>
        ok
          ? `The ledger is intact: ${count(entries, 'record')}, ending in ${hash}.`
          : `The ledger is damaged: ${problem}. Run \`belay restore BACKUP\`.`,
      );
      if (!audit.ok) process.exitCode = 1;
    });
}
