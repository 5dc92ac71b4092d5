// The evals' process. It prints one report.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { messageOf } from '../domain/errors.ts';
import { agentQueue } from '../domain/names.ts';
import { runSuite } from '../evals/suite.ts';
import type { EvalJob } from './evaluation.ts';
import { parseSettings } from './installation.ts';
import { built } from './paths.ts';
import { agentWorker, connectWhenUp, installRuntime } from './temporal-worker.ts';

const CONNECT_MS = 15_000;

try {
  const { settings, address, namespace }: EvalJob = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8'));
  const queue = agentQueue(`evals-${randomUUID()}`);
  installRuntime();
  const connection = await connectWhenUp(address, AbortSignal.timeout(CONNECT_MS));
  void (await agentWorker(connection, namespace, queue, built('eval-workflows.js'))).run();
  const report = await runSuite(parseSettings(settings), connection, { address, namespace, queue });
  process.stdout.write(JSON.stringify(report), () => process.exit(0));
} catch (error) {
  process.stderr.write(`${messageOf(error)}\n`, () => process.exit(1));
}
