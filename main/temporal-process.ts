// One life of the local Temporal server.
import { once } from 'node:events';
import { get } from 'node:http';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { runInProcessGroup } from '../activities/process/process-group.ts';
import { messageOf } from '../domain/errors.ts';

export const HOST = '127.0.0.1';

export interface TemporalProcess {
  pid: number;
  /** Resolves, with a reason, once the process is gone. */
  ended: Promise<string>;
}

const READY_TIMEOUT_MS = 20_000;
const KEPT_OUTPUT_CHARACTERS = 2000;

const SETTINGS = [
  // Left alone, these four make each activity wait about 100 ms.
  'history.transferProcessorMaxPollRPS=2000',
  'history.timerProcessorMaxPollRPS=2000',
  'matching.numTaskqueueReadPartitions=1',
  'matching.numTaskqueueWritePartitions=1',
  // Otherwise the server contacts its maker.
  'frontend.enableServerVersionCheck=false',
];

// A power cut may lose the last writes, which the ledger makes up for, but cannot corrupt the file.
const PRAGMAS = ['journal_mode=wal', 'synchronous=normal'];

/** Resolves once workflows can be started. When it throws, no process is left. */
export async function launchTemporal(options: {
  program: string;
  folder: string;
  port: number;
  signal: AbortSignal;
}): Promise<TemporalProcess> {
  const { program, folder, port, signal } = options;
  const httpPort = await freePort();
  const kill = new AbortController();
  const onAbort = () => kill.abort();
  signal.throwIfAborted();
  signal.addEventListener('abort', onAbort);

  let output = '';
  let pid: number | undefined;
  let hasEnded = false;
  const onOutput = (chunk: Buffer, stream: string) => {
    if (stream === 'stderr') output = (output + chunk).slice(-KEPT_OUTPUT_CHARACTERS);
  };
  const ended = runInProcessGroup(
    { argv: [program, ...serverArguments(port, httpPort)], cwd: folder, env: {}, signal: kill.signal, onOutput },
    (started) => {
      pid = started;
    },
  )
    .then(({ exitCode }) => `exit ${exitCode}`, messageOf)
    .finally(() => {
      hasEnded = true;
      signal.removeEventListener('abort', onAbort);
    });

  for (const deadline = Date.now() + READY_TIMEOUT_MS; !hasEnded && Date.now() < deadline; await sleep(10)) {
    if (pid && (await servesDefaultNamespace(httpPort)) && !hasEnded) return { pid, ended };
  }
  const why = hasEnded ? await ended : `no answer in ${READY_TIMEOUT_MS / 1000} s`;
  kill.abort();
  await ended;
  throw new Error([why, ...output.trim().split('\n').slice(-1).filter(Boolean)].join(': '));
}

function serverArguments(port: number, httpPort: number): string[] {
  return [
    ...['server', 'start-dev', '--headless', '--ip', HOST, '--port', `${port}`, '--http-port', `${httpPort}`],
    // Relative, because the name becomes part of a URL, where ? and % in a folder's name would mean something else.
    ...['--db-filename', 'temporal.db', '--log-level', 'error'],
    ...SETTINGS.flatMap((setting) => ['--dynamic-config-value', setting]),
    ...PRAGMAS.flatMap((pragma) => ['--sqlite-pragma', pragma]),
  ];
}

/**
 * True over half a second before the server prints that it is up. Asked on the HTTP port, which opens only if the
 * main port was won: on the main port itself, the answer could come from the Belay that won it instead.
 */
function servesDefaultNamespace(httpPort: number): Promise<boolean> {
  return new Promise((resolve) => {
    const request = { host: HOST, port: httpPort, path: '/api/v1/namespaces/default', agent: false };
    get({ ...request, signal: AbortSignal.timeout(1000) }, (response) => {
      response.on('error', () => {}).resume();
      resolve(response.statusCode === 200);
    }).on('error', () => resolve(false));
  });
}

/** Any free port, or the one wanted. Throws if that is taken. Another process may still take it afterwards. */
export async function freePort(wanted = 0): Promise<number> {
  const server = createServer((socket) => socket.destroy()).listen(wanted, HOST);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
