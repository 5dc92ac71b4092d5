import type { Command } from 'commander';
import { type PlanView, type RunStory, type RunView, runPath, type ServiceView } from '../domain/views.ts';
import { get, post } from './client.ts';
import { follow, outcomesOf } from './follow.ts';
import { wholeNumber } from './options.ts';
import { type Flags, paint, progress, result, say } from './output.ts';
import * as render from './render.ts';

type Options = Flags & {
  service?: string;
  wait?: boolean;
  watch?: boolean;
  limit?: number;
  breakGlass?: string;
};

const SUCCESSES = ['released', 'completed'];

async function started(runs: RunView[], options: Options): Promise<void> {
  const ended = options.wait
    ? await outcomesOf(
        runs.map(({ id }) => id),
        progress,
      )
    : runs;
  result(options, ended, render.outcomes);
  if (options.wait && ended.some(({ status }) => !SUCCESSES.includes(status))) process.exitCode = 1;
}

export function addReleaseCommands(program: Command): void {
  program
    .command('status')
    .description('what is live, the rollback targets, holds and halts')
    .action(async (options: Options) => result(options, await get<ServiceView[]>('/status'), render.services));

  program
    .command('plan [ref]')
    .description('what a release would do, and what it would ask')
    .option('--service <name>', 'only this service')
    .action(async (ref: string | undefined, options: Options) => {
      const plans = await get<PlanView[]>('/plan', { ref, service: options.service });
      result(options, plans, render.plans);
      if (plans.some(({ problems, steps }) => problems.length > 0 || steps.some(({ answer }) => answer === 'denied')))
        process.exitCode = 1;
    });

  program
    .command('release [ref]')
    .description("fetch, then start or join the runs for a commit (default: the branch's newest)")
    .option('--service <name>', 'only this service')
    .option('--break-glass <reason>', 'go through windows and freezes; this pages')
    .option('--wait', 'follow the runs, and fail unless all are released')
    .action(async (ref: string | undefined, options: Options) =>
      started(await post('/releases', { ref, service: options.service, breakGlass: options.breakGlass }), options),
    );

  program
    .command('retry <run>')
    .description("start a new run for an ended run's commit")
    .option('--wait', 'follow the run, and fail unless it is released')
    .action(async (id: string, options: Options) => started(await post(`${runPath(id)}/retry`), options));

  program
    .command('runs')
    .description('list runs, newest first')
    .option('--service <name>', 'only this service')
    .option('--limit <n>', 'at most this many', wholeNumber(1, 100_000), 100)
    .action(async (options: Options) =>
      result(
        options,
        await get<RunView[]>('/runs', { service: options.service, limit: options.limit }),
        render.runList,
      ),
    );

  program
    .command('show <run>')
    .description("tell one run's story")
    .option('--watch', 'follow it live, and fail unless it is released')
    .action(async (id: string, options: Options) => {
      if (!options.watch)
        return result(
          options,
          await get<RunStory>(runPath(id)),
          (run) => `${render.outcomes([run])}\n\n${render.story(run.story)}`,
        );
      const run = await follow(id, options.json ? progress : say);
      if (options.json) result(options, run, String);
      if (!(run.trigger === 'rollback' ? ['rolled-back'] : SUCCESSES).includes(run.status)) process.exitCode = 1;
    });

  program
    .command('logs <run>')
    .description("the output of a run's commands")
    .action(async (id: string, options: Options) =>
      result(
        options,
        await get<{ title: string; output: string }[]>(`${runPath(id)}/logs`),
        (logs) =>
          logs.map(({ title, output }) => `${paint('bold', `── ${title}`)}\n${output.trimEnd()}`).join('\n') ||
          `${id} has run no command.`,
      ),
    );
}
