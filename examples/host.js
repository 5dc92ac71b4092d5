// A tiny hosting platform. It runs the shop's servers, which must outlive the deploy script that asks for them.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer, request as forward, get } from 'node:http';
import { basename, join } from 'node:path';
import { json } from 'node:stream/consumers';

const VISITS = ['/', '/search', '/products', '/search', '/search?q=rope', '/search', '/checkout?item=rope'];

export class Environment {
  stable;
  canary;
  starting;
  weight = 0;
  counts = { stable_requests: 0, stable_errors: 0, canary_requests: 0, canary_errors: 0 };
  customers = { served: 0, failed: 0 };
  #recommenderIsCold = false;
  #traffic;

  constructor(folder, token, { flakyRecommender = false } = {}) {
    Object.assign(this, { folder, token, flakyRecommender });
    this.server = createServer((request, response) =>
      this.#answer(request, response).catch((error) => response.writeHead(500).end(error.message)),
    );
  }

  async listen() {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${this.server.address().port}`;
    return this;
  }

  /** Customers: about 400 requests a second, and after five minutes only while there is a canary to judge. */
  startTraffic() {
    const until = Date.now() + 300_000;
    let visits = 0;
    const tally = ({ statusCode }) => {
      this.customers.served++;
      if (statusCode !== 200) this.customers.failed++;
    };
    this.#traffic = setInterval(() => {
      for (let each = 0; each < 4 && (this.canary || Date.now() < until); each++) {
        get(this.url + VISITS[visits++ % VISITS.length], (answer) => tally(answer.resume())).on('error', tally);
      }
    }, 10);
  }

  async deploy(release) {
    const started = await this.#start(release);
    retire(this.stable);
    this.stable = started;
    this.#recommenderIsCold = this.flakyRecommender;
  }

  async shift({ weight, ...release }) {
    if (weight > 0) this.canary ??= await this.#start(release);
    this.weight = weight;
    if (weight > 0) return;
    retire(this.canary);
    this.canary = undefined;
  }

  close() {
    clearInterval(this.#traffic);
    for (const child of [this.stable?.child, this.canary?.child, this.starting]) child?.kill();
    this.server.close().closeAllConnections();
  }

  async #start({ tag, files }) {
    const cwd = mkdtempSync(join(this.folder, 'release-'));
    for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, basename(name)), content);
    const child = fork('server.js', { cwd, env: { RECOMMENDER_URL: `${this.url}/.recommender` } });
    this.starting = child;
    const died = once(child, 'exit').then(() => Promise.reject(new Error(`${tag} did not start`)));
    const [port] = await Promise.race([once(child, 'message'), died]).finally(() => {
      this.starting = undefined;
    });
    return { tag, port, child };
  }

  async #answer(request, response) {
    if (request.url === '/.recommender') {
      const wasCold = this.#recommenderIsCold;
      this.#recommenderIsCold = false;
      return wasCold ? response.writeHead(503).end() : response.end('["chalk"]');
    }
    if (!request.url.startsWith('/.host/')) return this.#route(request, response);
    if (request.headers.authorization !== this.token) return response.writeHead(401).end('wrong token');
    if (request.url === '/.host/counts') return response.end(JSON.stringify(this.counts));
    if (request.url === '/.host/deploy') await this.deploy(await json(request));
    if (request.url === '/.host/shift') await this.shift(await json(request));
    if (request.url === '/.host/cancel') this.starting?.kill();
    return response.end(this.stable.tag);
  }

  #route(request, response) {
    const track = Math.random() * 100 < this.weight ? 'canary' : 'stable';
    const begin = (status) => {
      this.counts[`${track}_requests`]++;
      if (status >= 500) this.counts[`${track}_errors`]++;
      return response.writeHead(status);
    };
    forward({ host: '127.0.0.1', port: this[track].port, path: request.url }, (answer) =>
      answer.pipe(begin(answer.statusCode)),
    )
      .on('error', () => begin(502).end())
      .end();
  }
}

/** Requests that are on their way get a moment to finish. */
const retire = (version) => version && setTimeout(() => version.child.kill(), 300);
