import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { InputError, messageOf } from '../domain/errors.ts';
import { inUrl } from '../supervisor/inbound/origins.ts';

/** The token of whoever owns the folder. It stays the same across restarts. */
export function ownerToken(stateDir: string): { name: string; token: string } {
  const file = join(stateDir, 'token');
  if (!existsSync(file) || !readFileSync(file, 'utf8').trim())
    writeFileSync(file, `${randomBytes(24).toString('hex')}\n`, { mode: 0o600 });
  return { name: ownerName(), token: readFileSync(file, 'utf8').trim() };
}

export function ownerName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no entry in /etc/passwd.
    return 'owner';
  }
}

/** Listens, and leaves the address where the CLI looks for it. */
export async function listen(
  stateDir: string,
  { host, port }: { host: string; port: number },
  fetch: (request: Request) => Response | Promise<Response>,
) {
  const server = serve({ fetch, port, hostname: host }) as Server;
  await once(server, 'listening').catch((error) => {
    throw new InputError(`Port ${port} cannot be used (${messageOf(error)}). Choose another with --port.`);
  });
  const url = `http://${['0.0.0.0', '::'].includes(host) ? '127.0.0.1' : inUrl(host)}:${(server.address() as AddressInfo).port}`;
  const file = join(stateDir, 'server.json');
  writeFileSync(file, JSON.stringify({ url, pid: process.pid }));
  return {
    url,
    close() {
      rmSync(file, { force: true });
      server.close();
      server.closeAllConnections();
    },
  };
}
