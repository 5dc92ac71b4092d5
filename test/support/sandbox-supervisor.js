// Stands in for the supervisor, so that the sandbox's tests can run it as another user and kill it.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { json } from 'node:stream/consumers';
import { openSandbox } from '../../activities/process/sandbox.ts';

const { options, launch, abortOn, abortAfterMs = [undefined], touchOnceOpen, marker } = await json(process.stdin);
const say = (message) => console.log(JSON.stringify(message));

function commandLine(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}

async function run(sandbox, delayMs) {
  const output = { stdout: '', stderr: '' };
  const halt = new AbortController();
  if (delayMs !== undefined) setTimeout(() => halt.abort(), delayMs);
  const onOutput = (chunk, stream) => {
    output[stream] += chunk;
    if (chunk.includes('ready')) say({ ready: true });
    if (abortOn && output.stdout.includes(abortOn)) halt.abort();
  };
  const end = await sandbox
    .run({ ...launch, signal: halt.signal, onOutput })
    .catch(({ message }) => ({ error: message }));
  const survivors = readdirSync('/proc').filter((pid) => commandLine(pid).includes(marker));
  return { ...end, ...output, survivors };
}

const sandbox = await openSandbox(options);
if (touchOnceOpen) writeFileSync(touchOnceOpen, '');
const runs = [];
for (const delayMs of abortAfterMs) runs.push(await run(sandbox, delayMs));
say({ isolation: sandbox.isolation, ...runs.at(-1), runs });
