#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { InputError, messageOf } from '../domain/errors.ts';
import manifest from '../package.json' with { type: 'json' };
import { addAccessCommands } from './access-commands.ts';
import { addApprovalCommands } from './approval-commands.ts';
import { addControlCommands } from './control-commands.ts';
import { addEvalCommand } from './eval-command.ts';
import { addFileCommands } from './file-commands.ts';
import { addLedgerCommands } from './ledger-commands.ts';
import { progress } from './output.ts';
import { addProcessCommands } from './process-commands.ts';
import { addReleaseCommands } from './release-commands.ts';
import { addSetupCommands } from './setup-commands.ts';
import { addTrustCommands } from './trust-commands.ts';
import { addWorkCommand } from './work-command.ts';

const program = new Command('belay')
  .description(manifest.description)
  .version(manifest.version)
  .option('--json', 'print the result as JSON')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('Add --help to see what it takes.')
  .exitOverride()
  .hook('preAction', (_, command) => void command.setOptionValue('json', program.opts().json));

const GROUPS = {
  'Setting up:': [addSetupCommands, addProcessCommands, addAccessCommands],
  'Releasing:': [addReleaseCommands, addApprovalCommands],
  'Stopping and going back:': [addControlCommands],
  'Earning trust:': [addEvalCommand, addTrustCommands],
  'Coding:': [addWorkCommand],
  'The ledger:': [addLedgerCommands],
  'Offline:': [addFileCommands],
};
for (const [heading, adders] of Object.entries(GROUPS)) for (const add of adders) add(program.commandsGroup(heading));
program.helpCommand(true);

// A reader that goes away, such as `head` or a closed terminal, must not take a supervisor down.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) progress(messageOf(error));
  process.exitCode =
    error instanceof CommanderError ? Math.min(error.exitCode, 1) * 2 : error instanceof InputError ? 2 : 1;
}
