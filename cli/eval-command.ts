import type { Command } from 'commander';
import type { EvalReport } from '../domain/evals.ts';
import { clip } from '../domain/text.ts';
import { orOffline, post } from './client.ts';
import { type Flags, paint, progress, result } from './output.ts';

function render({ scenarios, passed, failed, seconds }: EvalReport): string {
  const isMixed = new Set(scenarios.map(({ services }) => services[0])).size > 1;
  const lines = scenarios.flatMap(({ name, services, passed, problems }) => [
    `${passed ? paint('green', '✓') : paint('red', '✗')} ${name}${isMixed ? ` (${clip(services.join(', '), 60)})` : ''}`,
    ...problems.map((problem) => `    ${problem}`),
  ]);
  return [...lines, `Evals: ${passed} passed and ${failed} failed, each at all three levels, in ${seconds} s.`].join(
    '\n',
  );
}

export function addEvalCommand(program: Command): void {
  program
    .command('eval')
    .description('run the agent and the gate, under your policy, against a simulated world')
    .action(async (flags: Flags) => {
      const report = await orOffline(post<EvalReport>('/evals'), ({ evaluateOffline }, folder) =>
        evaluateOffline(folder, progress),
      );
      result(flags, report, render);
      if (report.failed > 0) process.exitCode = 1;
    });
}
