import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { freePort, launchTemporal } from '../../main/temporal-process.ts';
import { findTemporal } from '../../main/temporal-program.ts';

/** A real Temporal server behind a relay that can swallow its replies. */
export class LossyTemporal {
  #sockets = new Set();
  #isSwallowing = false;

  constructor(folder) {
    this.folder = folder;
  }

  async listen() {
    await this.restart();
    this.relay = createServer((client) => {
      const server = connect(this.port, '127.0.0.1');
      for (const [socket, other] of [
        [client, server],
        [server, client],
      ]) {
        this.#sockets.add(socket);
        socket.setNoDelay().on('error', () => {});
        socket.on('close', () => this.#sockets.delete(socket) && other.destroy());
      }
      client.pipe(server);
      server.on('data', (chunk) => this.#isSwallowing || client.write(chunk));
    }).listen(0, '127.0.0.1');
    await once(this.relay, 'listening');
    this.address = `127.0.0.1:${this.relay.address().port}`;
    return this;
  }

  async restart({ losingItsData = false } = {}) {
    await this.#kill();
    if (losingItsData) rmSync(this.folder, { recursive: true });
    mkdirSync(this.folder, { recursive: true });
    const program = await findTemporal(() => {});
    this.life = new AbortController();
    // Another process may win the race for a port.
    for (let tries = 3; ; tries--) {
      this.port = await freePort();
      try {
        this.process = await launchTemporal({
          program,
          folder: this.folder,
          port: this.port,
          signal: this.life.signal,
        });
        return;
      } catch (error) {
        if (tries === 0) throw error;
      }
    }
  }

  /** Requests arrive and take effect, and their callers never hear of it. */
  async loseRepliesDuring(time) {
    this.#isSwallowing = true;
    await time;
    for (const socket of this.#sockets) socket.destroy();
    this.#isSwallowing = false;
  }

  async close() {
    this.relay?.close();
    await this.#kill();
  }

  async #kill() {
    this.life?.abort();
    await this.process?.ended;
  }
}
