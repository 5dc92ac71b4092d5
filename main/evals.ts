// The evals' process. It prints one list of results.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { messageOf } from '../domain/errors.ts';
import { runSuite } from '../evals/suite.ts';
import { temporalAgents } from '../evals/temporal-agents.ts';
import { type EvalJob, suiteOf } from './eval-job.ts';
import { relayedModels } from './model-relay.ts';
import { built } from './paths.ts';
import { placeFromVariables } from './temporal-place.ts';
import { agentWorker, connectWhenUp, installRuntime } from './temporal-worker.ts';

const CONNECT_MS = 60_000;

try {
  const job: EvalJob = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8'));
  const place = { ...placeFromVariables(), queue: `evals-${randomUUID()}` };
  installRuntime();
  const connection = await connectWhenUp(place, AbortSignal.timeout(CONNECT_MS));
  void (await agentWorker(connection, place, built('eval-workflows.js'))).run();
  const suite = { ...suiteOf(job), modelsOf: job.relay && relayedModels(job.relay) };
  const results = await runSuite(suite, await temporalAgents(connection, place));
  process.stdout.write(JSON.stringify(results), () => process.exit(0));
} catch (error) {
  process.stderr.write(`${messageOf(error)}\n`, () => process.exit(1));
}
