// The agent process. It runs workflows and nothing else, and holds no credential but its way in to Temporal.
import { built } from './paths.ts';
import { placeFromVariables } from './temporal-place.ts';
import { agentWorker, connectWhenUp, installRuntime } from './temporal-worker.ts';

const place = placeFromVariables();
installRuntime();
const connection = await connectWhenUp(place, new AbortController().signal);
const worker = await agentWorker(connection, place, built('workflows.js'));
process.stdout.write('ready\n');
await worker.run();
