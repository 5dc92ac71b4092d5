import type { Command } from 'commander';
import { InputError } from '../domain/errors.ts';
import type { Scope } from '../domain/state.ts';
import { count, short } from '../domain/text.ts';
import { type HaltReport, liftedToo, type ResumeReport, type RunView, UNRECORDED_HALT } from '../domain/views.ts';
import { orOffline, post } from './client.ts';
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

const PATIENCE_MS = 3000;
const NO_ANSWER = 'Belay has not answered yet. If it is frozen, kill its process: its commands die with it.';

function scopeOf(run: string | undefined, { service, all }: Options): Scope {
  const scopes: Scope[] = [...(run ? [{ run }] : []), ...(service ? [{ service }] : []), ...(all ? [{ all }] : [])];
  if (scopes.length === 1) return scopes[0] as Scope;
  throw new InputError('Name exactly one of: a run, --service NAME, --all.');
}

const scoped = (command: Command) =>
  command.option('--service <name>', 'every run of this service').option('--all', 'everything');

async function halt(scope: Scope, options: Options): Promise<void> {
  const { restore, reason } = options;
  const nudge = setTimeout(progress, PATIENCE_MS, NO_ANSWER);
  const report = await post<HaltReport>('/halt', { scope, restore, reason }).finally(() => clearTimeout(nudge));
  progress(
    `Halted in ${report.stoppedInMs.toFixed(0)} ms: ${count(report.runs.length, 'run')} stopped, and no process is left.`,
  );
  if (!report.recorded) throw new Error(UNRECORDED_HALT);
  const runs = await outcomesOf(report.runs.length === 0 && 'run' in scope ? [scope.run] : report.runs);
  result(options, { ...report, runs }, () =>
    runs.length > 0 ? render.outcomes(runs) : 'Nothing was running. Nothing will start until `belay resume`.',
  );
  if (report.runs.length > 0 && runs.some(({ status }) => status === 'rollback-failed')) process.exitCode = 1;
}

export function addControlCommands(program: Command): void {
  scoped(program.command('halt [run]'))
    .description('kill what is running, and start nothing until resumed')
    .option('--restore', 'also put each environment back on its verified version')
    .option('--reason <text>', 'record why')
    .action(async (run: string | undefined, options: Options) => {
      const scope = scopeOf(run, options);
      await orOffline(halt(scope, options), async ({ haltOffline }, folder) => {
        if (options.restore)
          throw new Error(
            'Belay is not running, so it cannot restore. Halt without --restore, start it, and halt again.',
          );
        const { recorded, stoppedInMs } = await haltOffline(folder, scope, options.reason, progress);
        if (!recorded) throw new Error('The halt could not be recorded.');
        result(
          options,
          { stoppedInMs, recorded, runs: [] },
          () =>
            'Belay is not running. The halt is recorded: its next start withdraws any canary, and reports what is where.',
        );
      });
    });

  scoped(program.command('resume [run]'))
    .description('lift a halt; its runs replan from the facts')
    .action(async (run: string | undefined, options: Options) => {
      const resumed = await post<ResumeReport>('/resume', { scope: scopeOf(run, options) });
      result(options, resumed, ({ runs, stillHalted }) =>
        [
          runs.length > 0 ? `Resumed ${runs.join(', ')}.` : 'New runs may start. None was waiting.',
          ...liftedToo(resumed),
          ...stillHalted.map((id) => `${id} stays halted: \`belay resume ${id}\` resumes it.`),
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
