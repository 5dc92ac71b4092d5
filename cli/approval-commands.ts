import type { Command } from 'commander';
import { type ApprovalView, answered } from '../domain/views.ts';
import { get, post } from './client.ts';
import { type Flags, result } from './output.ts';
import * as render from './render.ts';

type Options = Flags & { one?: boolean; comment?: string };

export function addApprovalCommands(program: Command): void {
  program
    .command('approvals')
    .description('what is waiting for a person')
    .action(async (options: Options) => result(options, await get<ApprovalView[]>('/approvals'), render.approvals));

  const answer = (verb: string) => async (id: string, options: Options) => {
    const view = await post<ApprovalView>(`/approvals/${encodeURIComponent(id)}/${verb}`, {
      onlyFirst: options.one,
      comment: options.comment,
    });
    result(options, view, () => answered(view, verb === 'approve'));
  };
  program
    .command('approve <id>')
    .description('approve the plan as far as the next production change')
    .option('--one', 'approve only the action that asked')
    .option('--comment <text>', 'record this with the answer')
    .action(answer('approve'));
  program
    .command('reject <id>')
    .description('refuse, and end the run')
    .option('--comment <text>', 'record this with the answer')
    .action(answer('reject'));
}
