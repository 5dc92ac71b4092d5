import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import type { Command } from 'commander';
import { InputError, messageOf } from '../domain/errors.ts';
import type { EvalOptions, EvalReport } from '../domain/evals.ts';
import { installationFolder, orOffline, post } from './client.ts';
import { asJunit, inWords } from './eval-report.ts';
import { wholeNumber } from './options.ts';
import { type Flags, progress, result, say } from './output.ts';

type EvalFlags = Flags & EvalOptions & { junit?: string; standalone?: boolean };

function write(file: string, text: string, flag = 'w'): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag });
  } catch (error) {
    throw new InputError(`${file} cannot be written: ${messageOf(error)}.`);
  }
}

/** Away from Belay's folder there is nowhere to put it, and one that fails must not cost anyone their level. */
function keep({ made = '', failed }: EvalReport, run: string, { json }: Flags): void {
  const folder = installationFolder();
  if (failed === 0 && existsSync(join(folder, 'belay.yaml'))) {
    const file = relative('.', join(folder, 'evals', `${basename(run)}.yaml`));
    write(file, made, 'wx');
    progress(`Wrote ${file}. It counts from the next \`belay up\`.`);
    return;
  }
  if (failed > 0) progress(`The simulation does not end as ${run} did, so the scenario was not saved.`);
  if (!json) say(made);
}

async function evaluate({ only, seed, repeat, from, budgetDays, standalone }: EvalFlags): Promise<EvalReport> {
  const options = { only, seed, repeat, from, budgetDays };
  if (standalone && from) throw new InputError('--from reads the ledger, which --standalone leaves alone. Give one.');
  if (standalone)
    return (await import('../main/offline.ts')).evaluateStandalone(installationFolder(), options, progress);
  return orOffline(post<EvalReport>('/evals', options), ({ evaluateOffline }, folder) =>
    evaluateOffline(folder, options, progress),
  );
}

export function addEvalCommand(program: Command): void {
  program
    .command('eval')
    .description('run the agent and the gate, under your policy, against a simulated world')
    .option('--only <words...>', "play the scenarios that have these in their name or their file's; records no grade")
    .option('--seed <n>', 'play this variation of each; records no grade', wholeNumber(0, 1e9))
    .option('--repeat <n>', 'play this many variations of each; records no grade', wholeNumber(1, 1000))
    .option('--from <run>', 'make a scenario of a real run, play it, and save it in evals/')
    .option('--junit <file>', 'also write a JUnit report')
    .option('--standalone', 'use no supervisor, ledger or Temporal cluster, as in CI; records no grade')
    .option('--budget-days <n>', "let models spend this many times a service's daily budget", wholeNumber(1, 1000))
    .action(async (flags: EvalFlags) => {
      const report = await evaluate(flags);
      result(flags, report, inWords);
      if (flags.junit) write(flags.junit, asJunit(report));
      if (flags.from) keep(report, flags.from, flags);
      if (report.failed > 0) process.exitCode = 1;
    });
}
