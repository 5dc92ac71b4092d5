import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { Sandbox } from './sandbox.ts';

/** It and a child in another session each hold a connection, and end only if that is closed from our side. */
const SCRIPT = `
const [port, isChild] = process.argv.slice(1);
require('net').connect(Number(port), '127.0.0.1').on('error', () => {}).on('close', () => process.exit()).resume();
if (!isChild) {
  const argv = [...process.execArgv, port, 'child'];
  require('child_process').spawn(process.execPath, argv, { detached: true, stdio: 'ignore' });
}`;
const PROCESSES = 2;

/** A harmless command to kill. The kernel closes its connections, so its death is seen without asking the killer. */
export interface Decoy {
  run(signal: AbortSignal): Promise<unknown>;
  alive: Promise<void>;
  gone: Promise<void>;
  close(): void;
}

export async function openDecoy(sandbox: Pick<Sandbox, 'run'>): Promise<Decoy> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const sockets: Socket[] = [];
  const closings: Promise<unknown>[] = [];
  const alive = new Promise<void>((resolve) => {
    server.on('connection', (socket) => {
      closings.push(
        new Promise((closed) =>
          socket
            .on('error', () => {})
            .on('close', closed)
            .resume(),
        ),
      );
      if (sockets.push(socket) === PROCESSES) resolve();
    });
  });
  const argv = [process.execPath, '-e', SCRIPT, String((server.address() as AddressInfo).port)];
  return {
    run: (signal) => sandbox.run({ argv, cwd: '/', env: {}, signal, onOutput() {} }),
    alive,
    gone: alive.then(async () => void (await Promise.all(closings))),
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
