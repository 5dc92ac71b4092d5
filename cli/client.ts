import { existsSync, readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { InputError, messageOf } from '../domain/errors.ts';
import { workingCopy } from '../main/working-copy.ts';
import { progress } from './output.ts';

export class NotRunning extends Error {}

const hasConfig = (folder: string | undefined): boolean => !!folder && existsSync(join(folder, 'belay.yaml'));

/** The nearest folder upwards that has a `belay.yaml`, or else the one that `belay work` made for this repository. */
export function installationFolder(): string {
  for (let folder = process.cwd(); ; folder = dirname(folder)) {
    if (hasConfig(folder)) return folder;
    if (folder === dirname(folder)) return [workingCopy()?.ownFolder].find(hasConfig) ?? process.cwd();
  }
}

export function isRunning(): boolean {
  if (process.env.BELAY_SERVER) return true;
  return !!(serverIn(installationFolder()) ?? serverIn(workingCopy()?.ownFolder));
}

function serverIn(folder: string | undefined): { url: string; token: string } | undefined {
  const read = (name: string) => readFileSync(join(folder as string, '.belay', name), 'utf8');
  try {
    const server = JSON.parse(read('server.json'));
    // After a crash the port may be anyone's, and must not be sent the token.
    process.kill(server.pid, 0);
    return { url: server.url, token: process.env.BELAY_TOKEN || read('token').trim() };
  } catch {
    return undefined;
  }
}

function findServer(): { url: string; token: string } {
  const { BELAY_SERVER: url, BELAY_TOKEN: token } = process.env;
  // No header can carry it, and the error would read as if Belay were down.
  if (token && /[^!-~]/.test(token.trim()))
    throw new InputError('BELAY_TOKEN has a space, a curly quote or the like in it. Copy the token alone.');
  if (url) {
    if (!URL.canParse(url) || !/^https?:/.test(url))
      throw new InputError(`BELAY_SERVER is "${url}". Set it to an http or https URL.`);
    if (!token) throw new InputError('BELAY_SERVER is set and BELAY_TOKEN is not. Set it to your token.');
    return { url: url.trim(), token };
  }
  const folder = installationFolder();
  if (!hasConfig(folder)) {
    throw new InputError(
      `There is no belay.yaml in ${folder} or above it. Go to Belay's folder, or set BELAY_SERVER and BELAY_TOKEN.`,
    );
  }
  const server = serverIn(folder) ?? serverIn(workingCopy()?.ownFolder);
  if (server) return server;
  const place = folder.includes('/.git/') ? 'this repository' : folder;
  throw new NotRunning(`Belay is not running in ${place}. Start it there with \`belay up\`.`);
}

const noticesShown = new Set<string>();

// node:http, because loading fetch would add a fifth to the time of `belay status`.
async function call<T>(method: string, path: string, body?: unknown): Promise<T> {
  const { url, token } = findServer();
  const { request } = url.startsWith('https:') ? await import('node:https') : await import('node:http');
  const headers = { authorization: `Bearer ${token.trim()}`, 'content-type': 'application/json' };
  const [response, answer] = await new Promise<IncomingMessage>((resolve, reject) => {
    request(`${url.replace(/\/$/, '')}/api${path}`, { method, headers, agent: false }, resolve)
      .on('error', reject)
      .end(JSON.stringify(body));
  })
    .then(async (response) => [response, await text(response)] as const)
    .catch((error) => {
      throw new NotRunning(`Belay does not answer at ${url} (${messageOf(error)}). Start it with \`belay up\`.`);
    });

  const notice = String(response.headers['belay-notice'] ?? '');
  if (notice && !noticesShown.has(notice)) progress(notice);
  noticesShown.add(notice);
  if (!response.headers['content-type']?.includes('json'))
    throw new InputError(`${url} has no ${path}. Check the arguments, and BELAY_SERVER.`);
  const { statusCode = 500 } = response;
  if (statusCode < 300) return JSON.parse(answer);
  throw new (statusCode < 500 ? InputError : Error)(JSON.parse(answer).error);
}

export function get<T>(path: string, query: Record<string, string | number | undefined> = {}): Promise<T> {
  const given = Object.entries(query).flatMap(([key, value]): [string, string][] =>
    value === undefined ? [] : [[key, String(value)]],
  );
  return call('GET', given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path);
}

export const post = <T>(path: string, body: unknown = {}): Promise<T> => call('POST', path, body);

/** Works on the folder itself when no supervisor is running there. */
export const orOffline = <T>(
  online: Promise<T>,
  offline: (module: typeof import('../main/offline.ts'), folder: string) => Promise<T>,
) =>
  online.catch(async (error) => {
    if (!(error instanceof NotRunning) || process.env.BELAY_SERVER) throw error;
    return offline(await import('../main/offline.ts'), installationFolder());
  });
