// Puts a command in the coding sandbox, with a gateway of its own as its only way out.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Job } from '../../domain/board.ts';
import type { Launch } from '../process/sandbox.ts';
import { Gateway, type Rules } from './proxy.ts';
import { programOf, toolchain, toolchainVariables } from './toolchain.ts';

/** Inside the sandbox's own network, where every port is free. */
const PORT = 18_118;

/** Runs inside the sandbox: carries a port to the gateway's socket, for as long as the command lasts. */
const BRIDGE = `
const net = require('net');
const [socket, program, ...args] = process.argv.slice(1);
net.createServer((near) => {
  const far = net.connect(socket).on('error', () => near.destroy());
  near.on('error', () => far.destroy()).pipe(far).pipe(near);
}).listen(${PORT}, '127.0.0.1', () =>
  require('child_process').spawn(program, args, { stdio: 'inherit' }).on('exit', (code) => process.exit(code ?? 137)));`;

export interface Enclosed {
  /** Absent if there is nowhere to go. */
  gateway?: Gateway;
  url: string;
  adapt(launch: Launch): Launch;
}

export async function enclosed<T>(
  job: Job,
  { isolated, programs, ...rules }: Rules & { isolated: boolean; programs: string[] },
  use: (place: Enclosed) => Promise<T>,
): Promise<T> {
  // A virtual environment's scripts start its python3, which is a link.
  const needed = ['python3', ...[job.setup, job.check].flatMap((command) => programOf(command) ?? [])];
  const tools = toolchain([process.execPath, ...needed, ...programs], job.readable);
  const confine = (launch: Launch): Launch => ({
    ...launch,
    confined: true,
    env: { ...toolchainVariables(), ...launch.env },
    readable: [...(launch.readable ?? []), ...tools],
  });
  // With no gateway to refuse it by name, an installer would go on trying for minutes.
  const mayCallOut = rules.metered || rules.hosts.length > 0 || (isolated && job.setup);
  if (!mayCallOut) return use({ url: '', adapt: confine });

  // Not beside the checkout, since a socket's path must be short.
  const folder = await mkdtemp(join(tmpdir(), 'belay-gateway-'));
  const socket = join(folder, 'socket');
  const gateway = new Gateway(rules);
  try {
    const url = `http://127.0.0.1:${(await gateway.listen(isolated ? socket : undefined)) ?? PORT}`;
    const proxies = { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: '127.0.0.1,localhost' };
    const inBothCases = Object.entries(proxies).flatMap(([name, value]) => [
      [name, value],
      [name.toLowerCase(), value],
    ]);
    const adapt = (launch: Launch) =>
      confine({
        ...launch,
        argv: [...(isolated ? [process.execPath, '-e', BRIDGE, socket] : []), ...launch.argv],
        env: { ...launch.env, ...Object.fromEntries(inBothCases) },
        readable: [...(launch.readable ?? []), folder],
      });
    return await use({ gateway, url, adapt });
  } finally {
    await gateway.close();
    await rm(folder, { recursive: true, force: true });
  }
}
