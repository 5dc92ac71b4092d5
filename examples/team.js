// The shop's team: a git repository, two environments, and a folder for Belay. Everything lives in one scratch folder.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { git, merge } from './git.js';
import { Environment } from './host.js';

const BELAY = join(import.meta.dirname, '../dist/belay.js');

export class Team {
  root = mkdtempSync(join(tmpdir(), 'belay-example-'));
  clone = join(this.root, 'shop');
  folder = join(this.root, 'belay');
  token = randomUUID();

  async setUp() {
    cpSync(join(import.meta.dirname, 'shop'), this.clone, { recursive: true });
    this.git('init', '--bare', '--initial-branch=main', '../shop.git');
    this.git('init', '--initial-branch=main');
    this.git('add', '.');
    this.git('commit', '-m', 'Open the shop');
    this.git('push', '../shop.git', 'main');

    this.staging = await new Environment(this.root, this.token, { flakyRecommender: true }).listen();
    this.production = await new Environment(this.root, this.token).listen();
    const files = Object.fromEntries(
      ['package.json', 'server.js', 'shop.js'].map((name) => [name, readFileSync(join(this.clone, name))]),
    );
    for (const environment of [this.staging, this.production])
      await environment.deploy({ tag: this.git('rev-parse', '--short=7', 'HEAD'), files });

    this.production.startTraffic();

    // The example's own config, on ports that are free.
    const config = readFileSync(join(import.meta.dirname, 'belay.yaml'), 'utf8');
    mkdirSync(this.folder);
    writeFileSync(
      join(this.folder, 'belay.yaml'),
      config.replace('http://127.0.0.1:4100', this.staging.url).replace('http://127.0.0.1:4200', this.production.url),
    );
  }

  git(...args) {
    return git(this.clone, ...args);
  }

  /** Merges a change, and returns the run that Belay starts for it. */
  async merge(title, ...replacements) {
    const sha = merge(this.clone, title, (code) => replacements.reduce((code, pair) => code.replace(...pair), code));
    return this.until(async () => (await this.ask('runs')).find((run) => run.sha === sha));
  }

  #spawn(args, stdio) {
    const { BELAY_SERVER: _, BELAY_TOKEN: __, ...env } = process.env;
    return spawn(process.execPath, [BELAY, ...args], {
      cwd: this.folder,
      env: { ...env, HOST_TOKEN: this.token },
      stdio,
    });
  }

  /** Runs a command for the reader to see. */
  async belay(...args) {
    console.log(`$ belay ${args.join(' ')}`);
    await once(this.#spawn(args, ['ignore', 1, 1]), 'close');
  }

  async ask(...args) {
    return JSON.parse(await text(this.#spawn([...args, '--json'], ['ignore', 'pipe', 'ignore']).stdout));
  }

  async up() {
    console.log('$ belay up');
    this.supervisor = this.#spawn(['up'], ['ignore', 'pipe', 'pipe']);
    this.stopped = once(this.supervisor, 'close');
    const echo = (chunk) => process.stdout.write(chunk);
    this.supervisor.stderr.on('data', echo);
    const failed = this.stopped.then(() => Promise.reject(new Error('Belay did not start.')));
    echo((await Promise.race([once(this.supervisor.stdout, 'data'), failed]))[0]);
    // From here on its messages would only repeat what the commands show.
    this.supervisor.stderr.off('data', echo).resume();
  }

  async until(look) {
    for (const deadline = Date.now() + 60_000; Date.now() < deadline; await setTimeout(100)) {
      const seen = await look();
      if (seen) return seen;
    }
    throw new Error('The example waited a minute for something that did not happen.');
  }

  async tearDown() {
    // Ctrl-C in a terminal reaches Belay too, and this may then be called twice.
    if (!this.supervisor?.killed) this.supervisor?.kill();
    await this.stopped;
    for (const environment of [this.staging, this.production]) environment?.close();
    rmSync(this.root, { recursive: true, force: true });
  }
}
