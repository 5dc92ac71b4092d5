import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lastLine } from '../activities/commands/shell.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import type { EvalReport } from '../domain/evals.ts';
import type { Event } from '../domain/events.ts';
import type { Evaluator } from '../supervisor/inbound/eval-routes.ts';
import type { World } from '../supervisor/kinds/release/world.ts';
import type { Ledger } from '../supervisor/ledger/ledger.ts';
import type { TemporalPlace } from '../supervisor/temporal.ts';
import type { Installation } from './installation.ts';
import { built } from './paths.ts';
import { variablesOf } from './temporal-place.ts';

type Parts = { ledger: Ledger; sandbox: Sandbox; worlds?: Map<string, World>; signal: AbortSignal };

/** Whoever asks while the evals are running joins them. */
export function evaluator(installation: Installation, parts: Parts, temporal: Promise<TemporalPlace>): Evaluator {
  let running: Promise<EvalReport> | undefined;
  return () => {
    running ??= temporal
      .then((place) => evaluate(installation, parts, place))
      .finally(() => {
        running = undefined;
      });
    return running;
  };
}

/** Runs the evals in a child process that holds no credentials, and records the grades. */
export async function evaluate(
  { stateDir, text, fingerprints }: Installation,
  { ledger, sandbox, signal }: Parts,
  place: TemporalPlace,
): Promise<EvalReport> {
  const folder = join(stateDir, 'evals');
  const file = join(folder, 'job.json');
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, JSON.stringify(text));

  const output = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const argv = [process.execPath, built('evals.js'), file];
  const { exitCode } = await sandbox.run({
    argv,
    cwd: '/',
    env: variablesOf(place),
    readable: [folder],
    signal,
    onOutput: (chunk, stream) => output[stream].push(chunk),
  });
  if (exitCode !== 0)
    throw new Error(
      `The evals could not be run: ${lastLine(Buffer.concat(output.stderr).toString()) || 'they were stopped'}`,
    );
  const report: EvalReport = JSON.parse(Buffer.concat(output.stdout).toString());

  const grades = [...fingerprints].map(([service, fingerprint]): Event => {
    const own = report.scenarios.filter(({ services }) => services.includes(service));
    const passed = own.filter(({ passed }) => passed).length;
    return { type: 'service.evaluated', service, fingerprint, passed, failed: own.length - passed };
  });
  const failed = report.scenarios.filter(({ passed }) => !passed).map(({ name }) => name);
  const verdict =
    failed.length > 0
      ? `The evals failed (${failed.join(', ')}), so those services stay at hitl.`
      : `All ${report.passed} evals passed.`;
  await ledger.append(...grades, { type: 'message.queued', notice: { topic: 'evals', page: false, text: verdict } });
  return report;
}
