// The one way out of a coding agent's sandbox: to its model, with the key added and the cost metered, and to the hosts allowed.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request as forward, type IncomingMessage, type ServerResponse } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Agent, request as send } from 'undici';
import type { Provider } from '../../domain/config-models.ts';
import { messageOf } from '../../domain/errors.ts';
import { retryAfter } from '../http.ts';
import { bounded, isMetered, Meter } from './metering.ts';
import type { Prices, Session, Usage } from './workshop.ts';

export interface ModelAccess {
  provider: Provider;
  model?: string;
  url: string;
  apiKey?: string;
  price?: Prices;
}

export interface Rules {
  hosts: string[];
  metered?: { access: ModelAccess; reserve: Session['reserve'] };
  log(text: string): void;
  redact(text: string): string;
}

const MOST_REQUEST_BYTES = 32 * 2 ** 20;
const FREE: Usage = { input: 0, cached: 0, stored: 0, output: 0 };
const PASSED_ON = /^(accept|user-agent|anthropic-(version|beta)|openai-beta)$/;
const PASSED_BACK = /^(content-type|retry-after|(x-)?request-id)$/;
/** A model may think for long, and the session has a deadline of its own. */
const patient = new Agent({ headersTimeout: 0, bodyTimeout: 0 });

/** A host without a port stands for 80 and 443, and `*.` for any name below it. */
export function isAllowed(hosts: string[], { hostname, port, protocol }: URL): boolean {
  const asked = port || (protocol === 'https:' ? '443' : '80');
  return hosts.some((entry) => {
    const [name = '', own] = entry.split(':');
    const isNamed = name.startsWith('*.') ? hostname.endsWith(name.slice(1)) : hostname === name;
    return isNamed && (own ? own === asked : ['80', '443'].includes(asked));
  });
}

/** One session's. */
export class Gateway {
  /** Stands in for the key, and is worth nothing once the session is over. */
  readonly token = `belay-${randomBytes(16).toString('hex')}`;
  /** How the model's server last answered. A status of 0 is no answer. */
  lastAnswer?: { status: number; says: string; retryInMs?: number };
  readonly refusedHosts = new Set<string>();
  private readonly closing = new AbortController();
  private readonly underWay = new Set<Promise<unknown>>();
  private readonly tunnels = new Set<Duplex>();
  private readonly server = createServer({ requestTimeout: 0 }, (request, response) => {
    const served = this.serve(request, response)
      .catch((error) => (response.headersSent ? response.destroy() : refuse(response, 400, messageOf(error))))
      .finally(() => this.underWay.delete(served));
    this.underWay.add(served);
  }).on('connect', (request, socket, head) => this.tunnel(request, socket, head));

  constructor(private readonly rules: Rules) {}

  /** On that socket, or else on a port of loopback, which it returns. */
  async listen(socket?: string): Promise<number | undefined> {
    await once(this.server.listen(socket ? { path: socket } : { port: 0, host: '127.0.0.1' }), 'listening');
    return (this.server.address() as AddressInfo).port;
  }

  /** Resolves when every request is paid for. */
  async close(): Promise<void> {
    this.closing.abort();
    this.server.close().closeAllConnections();
    for (const socket of this.tunnels) socket.destroy();
    await Promise.all(this.underWay);
  }

  private admits(address: string): URL | undefined {
    const url = URL.canParse(address) ? new URL(address) : undefined;
    if (url && isAllowed(this.rules.hosts, url)) return url;
    const host = url?.host ?? 'that address';
    if (!this.refusedHosts.has(host)) this.rules.log(`[Belay] ${host} is not among the hosts allowed\n`);
    this.refusedHosts.add(host);
    return undefined;
  }

  private tunnel({ url: place = '' }: IncomingMessage, near: Duplex, head: Buffer): void {
    near.on('error', () => {});
    const url = this.admits(`https://${place}`);
    if (!url) return void near.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    const far = connect(Number(url.port || 443), url.hostname, () => {
      near.write('HTTP/1.1 200 Connection Established\r\n\r\n');
      far.write(head);
      near.pipe(far).pipe(near);
    });
    far.on('error', () => near.destroy());
    this.tunnels.add(near.on('close', () => this.tunnels.delete(near) && far.destroy()));
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url: address = '', headers, method } = request;
    const isOurs = [headers['x-api-key'], headers.authorization?.replace(/^Bearer /, '')].includes(this.token);
    if (isOurs) return this.toModel(request, response);
    if (address.startsWith('/')) return refuse(response, 401, 'That is not the key of this session.');
    const url = this.admits(address);
    if (url?.protocol !== 'http:') return refuse(response, 403, 'That host is not among those allowed.');
    const onward = forward(url, { method, headers: { ...headers, host: url.host }, signal: this.closing.signal });
    const [[answer]] = await Promise.all([once(onward, 'response'), pipeline(request, onward)]);
    await pipeline(answer, response.writeHead(answer.statusCode, answer.headers));
  }

  private async toModel(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { metered, redact } = this.rules;
    const path = new URL(request.url ?? '', 'http://gateway').pathname.replace(/^\/v1/, '');
    if (!metered || request.method !== 'POST' || !isMetered(path))
      return refuse(response, 404, 'Belay passes on only the requests that it can meter.');
    const { access, reserve } = metered;
    const { text, most } = bounded(path, await jsonIn(request), access);
    const { signal } = this.closing;
    const settle = await reserve(most, access.price, signal);
    let usage: Usage | undefined;
    try {
      const headers = { ...only(PASSED_ON, request.headers), 'content-type': 'application/json', ...keyFor(access) };
      const options = { method: 'POST', headers, body: text, signal, dispatcher: patient } as const;
      const answer = await send(`${access.url.replace(/\/$/, '')}${path}`, options).catch((error) => {
        if (!signal.aborted) this.lastAnswer = { status: 0, says: redact(messageOf(error)) };
        if (['connect', 'getaddrinfo'].includes(error.syscall)) usage = FREE;
        throw error;
      });
      const { statusCode: status, body } = answer;
      response.writeHead(status, only(PASSED_BACK, answer.headers));
      if (status >= 300) {
        // An error may quote the key.
        const says = redact(await body.text());
        const asked = answer.headers['retry-after'];
        this.lastAnswer = { status, says, retryInMs: asked ? retryAfter(String(asked)) : undefined };
        usage = FREE;
        return void response.end(says);
      }
      this.lastAnswer = { status, says: '' };
      const meter = new Meter(String(answer.headers['content-type']).includes('event-stream'));
      try {
        // It is read to its end even if the agent hangs up, since the end says what it cost.
        for await (const chunk of body) {
          meter.write(chunk);
          response.write(chunk);
        }
      } finally {
        usage = meter.end(most);
      }
      response.end();
    } finally {
      await settle(usage);
    }
  }
}

const only = (names: RegExp, headers: Record<string, string | string[] | undefined>) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => names.test(name)));

const keyFor = ({ provider, apiKey }: ModelAccess) =>
  !apiKey ? {} : provider === 'anthropic' ? { 'x-api-key': apiKey } : { authorization: `Bearer ${apiKey}` };

function refuse(response: ServerResponse, status: number, message: string): void {
  const error = { type: 'error', error: { type: 'invalid_request_error', message } };
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(error));
}

async function jsonIn(request: IncomingMessage): Promise<Record<string, unknown>> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request) {
    bytes += chunk.length;
    if (bytes > MOST_REQUEST_BYTES) throw new Error('The request is larger than the limit of 32 MiB.');
    chunks.push(chunk);
  }
  return Object(JSON.parse(Buffer.concat(chunks).toString()));
}
