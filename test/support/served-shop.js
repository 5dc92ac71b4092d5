// A process that serves requests and counts them for Prometheus. Its arguments: a port, a share that fails, a delay.
import { createServer } from 'node:http';

const [port, failing, delayMs] = process.argv.slice(2).map(Number);
const BOUNDS = [0.1, 0.2, 1, Number.POSITIVE_INFINITY];
const counters = new Map(
  BOUNDS.map((bound) => [`latency_bucket{le="${String(bound).replace('Infinity', '+Inf')}"}`, 0]),
);
const count = (name) => counters.set(name, (counters.get(name) ?? 0) + 1);
let served = 0;

createServer((request, response) => {
  if (request.url === '/metrics') return response.end([...counters].map((pair) => `${pair.join(' ')}\n`).join(''));
  const began = performance.now();
  const code = Math.floor(++served * failing) > Math.floor((served - 1) * failing) ? 500 : 200;
  setTimeout(() => {
    // As in real client libraries, the series for errors does not exist until the first one.
    count(`requests_total{code="${code}"}`);
    for (const [index, name] of [...counters.keys()].slice(0, BOUNDS.length).entries())
      if ((performance.now() - began) / 1000 <= BOUNDS[index]) count(name);
    response.writeHead(code).end();
  }, delayMs);
}).listen(port, '127.0.0.1', () => process.send('ready'));
process.on('disconnect', () => process.exit());
