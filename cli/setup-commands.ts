import type { Command } from 'commander';
import { installationFolder } from './client.ts';
import { type Flags, paint, progress, result, table } from './output.ts';

async function ask(question: string, suggestion: string): Promise<string | undefined> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) return undefined;
  const terminal = (await import('node:readline/promises')).createInterface({
    input: process.stdin,
    output: process.stderr,
  });
  return (await terminal.question(`${question} [${suggestion}] `).finally(() => terminal.close())).trim() || undefined;
}

export function addSetupCommands(program: Command): void {
  program
    .command('init')
    .description('write a belay.yaml for this repository')
    .action(async (flags: Flags) => {
      const written = await (await import('../main/init.ts')).init(process.cwd(), ask);
      result(flags, written, ({ file, todo }) =>
        [`Wrote ${file}. Next:`, ...todo.map((step, index) => `${index + 1}. ${step}`)].join('\n'),
      );
    });

  program
    .command('doctor')
    .description('check the config and every connection')
    .action(async (flags: Flags) => {
      const found = await (await import('../main/doctor.ts')).doctor(installationFolder(), progress);
      result(flags, found, () =>
        table(found.map(({ what, ok, says }) => [ok ? paint('green', '✓') : paint('red', '✗'), what, says])),
      );
      if (found.some(({ ok }) => !ok)) process.exitCode = 1;
    });
}
