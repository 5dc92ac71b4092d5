import type { Command } from 'commander';
import { InputError } from '../domain/errors.ts';
import type { Scope } from '../domain/state.ts';
import { count, short } from '../domain/text.ts';
import { type HaltReport, type RunView, UNRECORDED_HALT } from '../domain/views.ts';
import { post } from './client.ts';
import { outcomesOf } from './follow.ts';
import { type Flags, progress, result } from './output.ts';
import * as render from './render.ts';

type Options = Flags & {
  service?: string;
  all?: boolean;
  restore?: boolean;
  reason?: string;
  environment?: string;
  to?: string;
};

function scopeOf(run: string | undefined, { service, all }: Options): Scope {
  const scopes: Scope[] = [...(run ? [{ run }] : []), ...(service ? [{ service }] : []), ...(all ? [{ all }] : [])];
  if (scopes.length === 1) return scopes[0] as Scope;
  throw new InputError('Name exactly one of: a run, --service NAME, --all.');
}

const scoped = (command: Command) =>
  command.option('--service <name>', 'every run of this service').option('--all', 'everything');

export function addControlCommands(program: Command): void {
  scoped(program.command('halt [run]'))
    .description('kill what is running, and start nothing until resumed')
    .option('--restore', 'also put each environment back on its verified version')
    .option('--reason <text>', 'record why')
    .action(async (run: string | undefined, options: Options) => {
      const { restore, reason } = options;
      const halt = await post<HaltReport>('/halt', { scope: scopeOf(run, options), restore, reason });
      progress(
        `Halted in ${halt.stoppedInMs.toFixed(0)} ms: ${count(halt.runs.length, 'run')} stopped, and no process is left.`,
      );
      if (!halt.recorded) throw new Error(UNRECORDED_HALT);
      const runs = await outcomesOf(halt.runs.length === 0 && run ? [run] : halt.runs);
      result(options, { ...halt, runs }, () =>
        runs.length > 0 ? render.outcomes(runs) : 'Nothing was running. Nothing will start until `belay resume`.',
      );
      if (halt.runs.length > 0 && runs.some(({ status }) => status === 'rollback-failed')) process.exitCode = 1;
    });

  scoped(program.command('resume [run]'))
    .description('lift a halt; its runs replan from the facts')
    .action(async (run: string | undefined, options: Options) => {
      const resumed = await post<{ runs: string[]; stillHalted: string[] }>('/resume', {
        scope: scopeOf(run, options),
      });
      result(options, resumed, ({ runs, stillHalted }) =>
        [
          runs.length > 0 ? `Resumed ${runs.join(', ')}.` : 'New runs may start. None was waiting.',
          ...stillHalted.map((id) => `${id} was halted by itself: \`belay resume ${id}\` resumes it.`),
        ].join('\n'),
      );
    });

  program
    .command('rollback')
    .description('go back to the verified version before the live one')
    .requiredOption('--service <name>', 'the service')
    .option('--environment <name>', 'this environment (default: production)')
    .option('--to <ref>', 'this verified version instead')
    .action(async (options: Options) => {
      const { service, environment, to } = options;
      const started = await post<RunView[]>('/rollback', { service, environment, to });
      const runs = await outcomesOf(
        started.map(({ id }) => id),
        progress,
      );
      result(options, runs, render.outcomes);
      if (runs.some(({ status }) => status !== 'rolled-back')) process.exitCode = 1;
    });

  program
    .command('adopt')
    .description('accept what is running as the baseline')
    .requiredOption('--service <name>', 'the service')
    .option('--environment <name>', 'only this environment')
    .action(async (options: Options) => {
      const found = await post<{ environment: string; sha: string | null }[]>('/adopt', {
        service: options.service,
        environment: options.environment,
      });
      result(options, found, () =>
        found
          .map(({ environment, sha }) => `${environment}: ${sha ? `adopted ${short(sha)}` : 'nothing is running'}`)
          .join('\n'),
      );
    });
}
