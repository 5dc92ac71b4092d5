// The agent process. It runs workflows and nothing else, and is given no credential.
import { built } from './paths.ts';
import { agentWorker, connectWhenUp, installRuntime } from './temporal-worker.ts';

const [address = '', namespace = '', queue = ''] = process.argv.slice(2);
installRuntime();
const connection = await connectWhenUp(address, new AbortController().signal);
const worker = await agentWorker(connection, namespace, queue, built('workflows.js'));
process.stdout.write('ready\n');
await worker.run();
