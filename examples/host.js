// A tiny hosting platform. It runs the shop's servers, which must outlive the deploy script that asks for them.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { basename, join } from 'node:path';
import { json } from 'node:stream/consumers';

export class Environment {
  live;
  starting;
  #recommenderIsCold = false;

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

  async deploy({ tag, files }) {
    const cwd = mkdtempSync(join(this.folder, 'release-'));
    for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, basename(name)), content);
    const child = fork('server.js', { cwd, env: { RECOMMENDER_URL: `${this.url}/.recommender` } });
    this.starting = child;
    const died = once(child, 'exit').then(() => Promise.reject(new Error(`${tag} did not start`)));
    const [port] = await Promise.race([once(child, 'message'), died]).finally(() => {
      this.starting = undefined;
    });
    this.live?.child.kill();
    this.live = { tag, port, child };
    this.#recommenderIsCold = this.flakyRecommender;
  }

  close() {
    for (const child of [this.live?.child, this.starting]) child?.kill();
    this.server.close().closeAllConnections();
  }

  async #answer(request, response) {
    if (request.url === '/.recommender') {
      const wasCold = this.#recommenderIsCold;
      this.#recommenderIsCold = false;
      return wasCold ? response.writeHead(503).end() : response.end('["chalk"]');
    }
    if (!request.url.startsWith('/.host/')) {
      const upstream = forward({ host: '127.0.0.1', port: this.live.port, path: request.url }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode)),
      );
      return upstream.on('error', () => response.writeHead(502).end()).end();
    }
    if (request.headers.authorization !== this.token) return response.writeHead(401).end('wrong token');
    if (request.url === '/.host/deploy') await this.deploy(await json(request));
    if (request.url === '/.host/cancel') this.starting?.kill();
    return response.end(this.live.tag);
  }
}
