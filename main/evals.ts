// The evals' process. It prints one report.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { messageOf } from '../domain/errors.ts';
import { runSuite } from '../evals/suite.ts';
import { parseSettings, type SettingsText } from './installation.ts';
import { built } from './paths.ts';
import { placeFromVariables } from './temporal-place.ts';
import { agentWorker, connectWhenUp, installRuntime } from './temporal-worker.ts';

const CONNECT_MS = 15_000;

try {
  const settings: SettingsText = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8'));
  const place = { ...placeFromVariables(), queue: `evals-${randomUUID()}` };
  installRuntime();
  const connection = await connectWhenUp(place, AbortSignal.timeout(CONNECT_MS));
  void (await agentWorker(connection, place, built('eval-workflows.js'))).run();
  const report = await runSuite(parseSettings(settings), connection, place);
  process.stdout.write(JSON.stringify(report), () => process.exit(0));
} catch (error) {
  process.stderr.write(`${messageOf(error)}\n`, () => process.exit(1));
}
