import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../domain/errors.ts';
import { freePort, HOST, launchTemporal, type TemporalProcess } from './temporal-process.ts';

export interface TemporalServer {
  address: string;
  /** Undefined while the server is down. */
  pid(): number | undefined;
  stop(): Promise<void>;
}

interface Options {
  program: string;
  stateDir: string;
  report: (line: string) => void;
}

const TRIES_WITH_OLD_DATABASE = 3;
const TRIES = 5;
const FIRST_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 10_000;
const STEADY_AFTER_MS = 30_000;

/** Runs a local server, which comes back on the same address when it dies, and never outlives this process. */
export async function startTemporal(options: Options): Promise<TemporalServer> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const first = await bringUp(options, () => freePort(), signal);
  let current: TemporalProcess | undefined = first;

  async function keepRunning(): Promise<void> {
    let backoffMs = FIRST_BACKOFF_MS;
    while (!signal.aborted) {
      if (current) {
        const since = Date.now();
        const why = await current.ended;
        current = undefined;
        if (signal.aborted) return;
        if (Date.now() - since > STEADY_AFTER_MS) backoffMs = FIRST_BACKOFF_MS;
        options.report(`Temporal stopped (${why}). Starting it again.`);
      }
      try {
        await sleep(backoffMs, undefined, { signal });
        backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS);
        current = await bringUp(options, () => freePort(first.port), signal);
      } catch (error) {
        if (!signal.aborted) options.report(`Temporal is still down, and will be tried again. ${messageOf(error)}`);
      }
    }
    await current?.ended;
    current = undefined;
  }
  const kept = keepRunning();

  return {
    address: `${HOST}:${first.port}`,
    pid: () => current?.pid,
    async stop() {
      stopping.abort();
      await kept;
    },
  };
}

/** A lost race for a port does not repeat itself, so a start that keeps failing is blamed on the database. */
async function bringUp(
  { program, stateDir, report }: Options,
  choosePort: () => Promise<number>,
  signal: AbortSignal,
): Promise<TemporalProcess & { port: number }> {
  const folder = resolve(stateDir, 'temporal');
  for (let tries = 1; ; tries++) {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const port = await choosePort();
    try {
      return { ...(await launchTemporal({ program, folder, port, signal })), port };
    } catch (error) {
      signal.throwIfAborted();
      if (tries === TRIES) throw new Error(`${program} did not start (${messageOf(error)}).`);
      if (tries === TRIES_WITH_OLD_DATABASE && existsSync(join(folder, 'temporal.db'))) {
        const aside = `${folder}.broken`;
        await rm(aside, { recursive: true, force: true });
        await rename(folder, aside);
        report(`Temporal did not start (${messageOf(error)}). Its database is set aside in ${aside}.`);
      }
    }
  }
}
