// The evals' process holds no key. It sends its questions here, where they are paid for and counted.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { ModelReply, ModelRequest, Models } from '../activities/models/model.ts';
import { messageOf } from '../domain/errors.ts';
import type { MeteredModels } from '../evals/metered-models.ts';

export interface RelayAddress {
  url: string;
  token: string;
}

type Question = { service: string; request: ModelRequest };

export async function openRelay(models: MeteredModels): Promise<RelayAddress & { close(): void }> {
  const token = randomUUID();
  const server = createServer(async (request, response) => {
    // A release's commands share this machine's network.
    if (request.headers.authorization !== token) return void response.writeHead(401).end();
    const hungUp = new AbortController();
    response.on('close', () => hungUp.abort());
    const reply = await (json(request) as Promise<Question>)
      .then(({ service, request }) => models.ask(service, request, hungUp.signal))
      .catch((error): ModelReply => ({ problem: messageOf(error) }));
    response.setHeader('connection', 'close').end(JSON.stringify(reply));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, token, close: () => server.close().closeAllConnections() };
}

export const relayedModels =
  ({ url, token }: RelayAddress) =>
  (service: string): Models => ({
    async ask(request, signal) {
      const body = JSON.stringify({ service, request } satisfies Question);
      const response = await fetch(url, { method: 'POST', headers: { authorization: token }, body, signal });
      return (await response.json()) as ModelReply;
    },
  });
