import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lastLine } from '../activities/commands/shell.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import { type EvalOptions, type EvalReport, type Evaluator, isTrial, type ScenarioResult } from '../domain/evals.ts';
import type { Event } from '../domain/events.ts';
import { Serial } from '../domain/serial.ts';
import { some } from '../domain/text.ts';
import { scenarioFrom } from '../evals/from-run.ts';
import { MeteredModels } from '../evals/metered-models.ts';
import type { World } from '../supervisor/kinds/release/world.ts';
import type { Ledger } from '../supervisor/ledger/ledger.ts';
import type { TemporalPlace } from '../supervisor/temporal.ts';
import { type EvalJob, suiteOf, withoutAccess } from './eval-job.ts';
import { type Installation, OWN_SCENARIOS, readScenarioFiles, shippedScenarios } from './installation.ts';
import { openRelay } from './model-relay.ts';
import { built } from './paths.ts';
import { variablesOf } from './temporal-place.ts';

const OWN_EXIT_CODES = new Set<number | null>([0, 1]);

interface Parts {
  /** Without one, no grade is recorded. */
  ledger?: Ledger;
  sandbox: Sandbox;
  worlds: Map<string, Pick<World, 'models' | 'redact'>>;
  signal: AbortSignal;
}

/** Whoever asks for a grade while the evals are running for one joins them. Trials take turns. */
export function evaluator(installation: Installation, parts: Parts, temporal: Promise<TemporalPlace>) {
  const trials = new Serial();
  let running: Promise<EvalReport> | undefined;
  const start = (options: EvalOptions) => evaluate(installation, parts, () => temporal, options);
  const run: Evaluator = (options = {}) => {
    if (isTrial(options)) return trials.run(() => start(options));
    running ??= start(options).finally(() => {
      running = undefined;
    });
    return running;
  };
  const unasked = async () => {
    claimUnaskedRun(installation);
    return run();
  };
  return Object.assign(run, { unasked });
}

/** With a model the evals cost money, so a supervisor that keeps restarting must not keep starting them. */
function claimUnaskedRun({ stateDir, config, fingerprints }: Installation): void {
  if (![...config.services.values()].some(({ models }) => models)) return;
  const file = join(stateDir, 'evals-begun');
  const wanted = [...fingerprints.values()].join();
  if (existsSync(file) && readFileSync(file, 'utf8') === wanted)
    throw new Error('They were begun once for this change, and cost money, so they wait for `belay eval`.');
  writeFileSync(file, wanted);
}

/** Runs the evals in a child process that holds no credentials, and records the grades unless it is a trial. */
export async function evaluate(
  installation: Installation,
  parts: Parts,
  temporal: () => Promise<TemporalPlace>,
  options: EvalOptions,
): Promise<EvalReport> {
  const began = performance.now();
  const { config, text, folder } = installation;
  const { ledger, worlds } = parts;
  const { from, budgetDays, ...choice } = options;
  const made = from === undefined ? undefined : await retell(from, installation, parts);
  // A trial is how a scenario gets written, so it reads them afresh.
  const own = isTrial(options) ? readScenarioFiles(folder, OWN_SCENARIOS) : text.scenarios;
  const job: EvalJob = {
    ...choice,
    services: withoutAccess(config.services.values()),
    codingBudget: config.coding?.budget,
    policy: text.policy,
    ...(made
      ? { shipped: {}, own: { [`${OWN_SCENARIOS}/${from}.yaml`]: made } }
      : { shipped: shippedScenarios(), own }),
  };
  // Its complaints belong to whoever asked, before anything is started.
  suiteOf(job);

  const hasModels = job.services.some(({ models }) => models);
  const models = new MeteredModels(config.services, ({ name }) => worlds.get(name)?.models, budgetDays);
  const place = await temporal();
  const relay = hasModels ? await openRelay(models) : undefined;
  const scenarios = await inChildProcess({ ...job, relay }, installation, parts, place).finally(() => relay?.close());

  const spent = hasModels ? models.spent : undefined;
  const recorded = !!ledger && !isTrial(options);
  const seconds = Number(((performance.now() - began) / 1000).toFixed(1));
  const plays = scenarios.reduce((sum, { plays }) => sum + plays, 0);
  const { passed, failed, skipped } = tally(scenarios);
  const report = { passed, failed, skipped, plays, seconds, recorded, spent, made, scenarios };
  if (recorded) await ledger.append(...eventsOf(report, installation));
  return report;
}

async function retell(id: string, { config }: Installation, { ledger, worlds }: Parts): Promise<string> {
  const redact = (text: string) => [...worlds.values()].reduce((safer, world) => world.redact(safer), text);
  return scenarioFrom(id, (await ledger?.history.entries(id)) ?? [], config.services, redact);
}

async function inChildProcess(
  job: EvalJob,
  { stateDir }: Installation,
  { sandbox, signal }: Parts,
  place: TemporalPlace,
): Promise<ScenarioResult[]> {
  const folder = mkdtempSync(join(stateDir, 'evals-'));
  const file = join(folder, 'job.json');
  writeFileSync(file, JSON.stringify(job));
  const attempt = async () => {
    const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
    const { exitCode } = await sandbox.run({
      argv: [process.execPath, built('evals.js'), file],
      cwd: '/',
      // A few scenarios run git, on files that go with this folder.
      env: { ...variablesOf(place), PATH: process.env.PATH ?? '', TMPDIR: folder },
      writable: [folder],
      signal,
      onOutput: (chunk, stream) => output[stream].push(chunk),
    });
    return { exitCode, ...output };
  };
  const { exitCode, stdout, stderr } = await attempt()
    // Temporal's native library can abort the process, which says nothing of the agent.
    .then((first) => (signal.aborted || OWN_EXIT_CODES.has(first.exitCode) ? first : attempt()))
    .finally(() => rmSync(folder, { recursive: true, force: true }));
  if (exitCode === 0) return JSON.parse(Buffer.concat(stdout).toString());
  const why = lastLine(Buffer.concat(stderr).toString()) || 'they were stopped';
  throw new Error(`The evals could not be run: ${why}`);
}

function tally(scenarios: ScenarioResult[]) {
  const failures = scenarios.filter(({ failures }) => failures.length > 0).map(({ name }) => name);
  const passed = scenarios.filter(({ passed }) => passed).length;
  return { passed, failed: failures.length, skipped: scenarios.length - passed - failures.length, failures };
}

function eventsOf({ scenarios, spent }: EvalReport, { fingerprints }: Installation): Event[] {
  const grades = [...fingerprints].map(([service, fingerprint]): Event => {
    const { passed, failed, failures } = tally(scenarios.filter(({ services }) => services.includes(service)));
    return { type: 'service.evaluated', service, fingerprint, passed, failed, failures };
  });
  const { passed, failures } = tally(scenarios);
  const verdict =
    failures.length > 0
      ? `The evals failed (${some([...new Set(failures)], 5)}), so those services stay at hitl.`
      : `All ${passed} evals passed.`;
  const text = spent ? `${verdict} They spent $${spent.usd.toFixed(2)} on models.` : verdict;
  return [...grades, { type: 'message.queued', notice: { topic: 'evals', page: false, text } }];
}
