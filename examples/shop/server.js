import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { routes, WARM_UP_MS } from './shop.js';

process.on('disconnect', () => process.exit());
await setTimeout(WARM_UP_MS);

const server = createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://shop');
  try {
    response.end(JSON.stringify(await routes[pathname](searchParams)));
  } catch (error) {
    response.writeHead(pathname in routes ? 500 : 404).end(JSON.stringify({ error: error.message }));
  }
}).listen(0, '127.0.0.1', () => process.send(server.address().port));
