import { once } from 'node:events';
import { existsSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { execa } from 'execa';

export const onPath = (name) =>
  process.env.PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);

/** A real server's program: from PATH, or installed once from conda-forge. */
export async function findProgram(name, condaPackage = name) {
  if (onPath(name)) return onPath(name);
  const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'belay-tests');
  const prefix = join(cache, condaPackage);
  if (!existsSync(join(prefix, 'complete'))) {
    mkdirSync(cache, { recursive: true });
    // Two suites may want the same server at once.
    const create =
      'test -f "$0/complete" || { micromamba create -y -q -p "$0" --override-channels -c conda-forge "$1" && touch "$0/complete"; }';
    await execa('flock', [join(cache, 'lock'), 'sh', '-c', create, prefix, condaPackage]).catch(() => {
      throw new Error(`${name} is not on PATH, and micromamba could not install it`);
    });
  }
  return join(prefix, 'bin', name);
}

/** An HTTP server on loopback. `answer` returns `[status, body, headers]`. */
export async function serve(answer) {
  const server = createServer(async (request, response) => {
    const raw = await buffer(request).catch(() => Buffer.alloc(0));
    const [status, body, headers] = await answer({
      method: request.method,
      url: new URL(request.url, 'http://host'),
      headers: request.headers,
      raw,
    });
    const isText = typeof body === 'string';
    response
      .writeHead(status, { 'content-type': isText ? 'text/plain' : 'application/json', ...headers })
      .end(isText ? body : JSON.stringify(body));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    server,
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}

export async function freePort() {
  const { server, close } = await serve(() => [404]);
  const { port } = server.address();
  close();
  return port;
}
