import type { Command } from 'commander';
import type { TokenView } from '../domain/views.ts';
import { get, post } from './client.ts';
import { type Flags, result, table } from './output.ts';

export function addAccessCommands(program: Command): void {
  program
    .command('dashboard')
    .description('print a link that signs you in to the dashboard, once and within ten minutes')
    .action(async (flags: Flags) => result(flags, await post<{ url: string }>('/links'), ({ url }) => url));

  const token = program.command('token').description('personal tokens, for BELAY_TOKEN');
  token
    .command('create <person>')
    .description('make one; it is shown only now')
    .action(async (person: string, flags: Flags) =>
      result(flags, await post<{ token: string }>('/tokens', { person }), ({ token }) => token),
    );
  token
    .command('list')
    .description('yours, or for the owner all')
    .action(async (flags: Flags) =>
      result(
        flags,
        await get<TokenView[]>('/tokens'),
        (tokens) => table(tokens.map(({ id, person, createdAt }) => [id, person, createdAt])) || 'There are no tokens.',
      ),
    );
  token
    .command('revoke <id>')
    .description('end one at once')
    .action(async (id: string, flags: Flags) =>
      result(
        flags,
        await post<TokenView>(`/tokens/${encodeURIComponent(id)}/revoke`),
        ({ person }) => `Revoked ${id}, a token of ${person}.`,
      ),
    );
}
