import { realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import type { Command } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import { remembered } from '../../domain/serial.ts';
import { clip, formatDuration } from '../../domain/text.ts';
import { within } from '../../domain/waiting.ts';
import { Checkout, type Store } from '../git/checkout.ts';
import type { Launch, Sandbox } from '../process/sandbox.ts';
import type { Secrets } from './secrets.ts';

export interface Job {
  command: Command & { timeout: number };
  sha: string;
  /** Each role has its own checkouts, so that a test can never tamper with a script that is given credentials. */
  role: 'version' | 'deploy' | 'test';
  /** Jobs with the same key follow each other in one checkout, with one `setup`. */
  reuse?: string;
  variables: Record<string, string | undefined>;
  /** Readies the checkout, and may return more variables. */
  before?(place: Place): Promise<Record<string, string> | undefined>;
  /** Looks at the checkout between `setup` and the command. */
  afterSetup?(place: Place): Promise<void>;
  /** Has the last word on how `setup` and the command are started. */
  adapt?(launch: Launch): Launch;
}

export interface Place {
  tree: string;
  cwd: string;
  scratch: string;
  /** Git's record of the checkout as it was reset, out of the command's reach. */
  index: string;
}

export interface Exit {
  ok: boolean;
  timedOut: boolean;
  /** It is `setup` that failed. */
  unready?: boolean;
  code: number | null;
  /** How it ended and its last words, redacted. */
  says: string;
  /** The end of its standard output. Not redacted. */
  stdout: string;
}

interface Slot {
  checkout: Checkout;
  busy: boolean;
  sha?: string;
  /** Its `setup` has run for that key, and ended then. */
  ready?: { key: string; at: number };
}

const TAIL = 4096;
/** How long a checkout that is set up waits for its next job before another may have it. */
const KEPT_READY_MS = 10_000;

/** Runs commands on one repository, each in a sandbox and a clean checkout that is its own while it runs. */
export class Shell {
  private readonly slots = new Map<Job['role'], Slot[]>();

  constructor(
    private readonly mirror: Store,
    private readonly folder: string,
    private readonly sandbox: Pick<Sandbox, 'run'>,
    readonly secrets: Secrets,
  ) {}

  /** `read` may look at what the command left in the checkout. */
  async run<T = Exit>(job: Job, context: ActionContext, read = async (exit: Exit, _: Place) => exit as T): Promise<T> {
    const key = job.reuse && `${job.sha} ${job.reuse}`;
    const slot = this.take(job, key);
    try {
      const { checkout } = slot;
      const isReady = key !== undefined && slot.ready?.key === key;
      slot.ready = undefined;
      if (!isReady) await checkout.reset(job.sha, context.signal);

      const place = {
        tree: checkout.tree,
        scratch: checkout.scratch,
        index: checkout.index,
        cwd: await workingFolder(checkout.tree, job.command.cwd),
      };
      const variables = { ...this.variables(job, place, context), ...(await job.before?.(place)) };
      const execute = (script: string) => this.execute(script, job, checkout, place.cwd, variables, context);
      const { setup } = job.command;
      const setUp = setup && !isReady ? await execute(setup) : undefined;
      if (setUp && !setUp.ok)
        return await read({ ...setUp, unready: true, says: `could not be set up: \`${setup}\` ${setUp.says}` }, place);
      if (setUp) await job.afterSetup?.(place);

      const exit = await execute(job.command.run);
      if (key && (exit.ok || job.role === 'test')) slot.ready = { key, at: Date.now() };
      return await read(exit, place);
    } finally {
      slot.busy = false;
    }
  }

  /** So there are only as many checkouts as commands have run at once, however many services there are. */
  private take({ role, sha }: Job, key?: string): Slot {
    const slots = remembered(this.slots, role, (): Slot[] => []);
    const idle = slots.filter(({ busy }) => !busy);
    const free = idle.filter(({ ready }) => !ready || Date.now() - ready.at > KEPT_READY_MS);
    const slot = idle.find(({ ready }) => key && ready?.key === key) ??
      free.find((each) => each.sha === sha) ??
      free[0] ?? { checkout: new Checkout(this.mirror, join(this.folder, `${role}-${slots.length}`)), busy: true };
    if (!slots.includes(slot)) slots.push(slot);
    return Object.assign(slot, { busy: true, sha });
  }

  private variables(job: Job, place: Place, context: ActionContext): Record<string, string> {
    const all = {
      PATH: process.env.PATH,
      HOME: job.role === 'test' ? place.scratch : homedir(),
      ...Object.fromEntries(job.command.env.map((name) => [name, process.env[name]])),
      ...job.variables,
      BELAY_SHA: job.sha,
      BELAY_ACTION_ID: context.id,
    };
    return Object.fromEntries(Object.entries(all).map(([name, value]) => [name, value ?? '']));
  }

  private async execute(
    script: string,
    job: Job,
    checkout: Checkout,
    cwd: string,
    env: Record<string, string>,
    { signal, log }: ActionContext,
  ): Promise<Exit> {
    let stdout = '';
    const tails = { stdout: '', stderr: '' };
    const filterFor = (stream: keyof typeof tails) =>
      this.secrets.stream((text) => {
        tails[stream] = (tails[stream] + text).slice(-TAIL);
        log(text);
      });
    const filters = { stdout: filterFor('stdout'), stderr: filterFor('stderr') };

    log(`$ ${this.secrets.redact(script)}\n`);
    const { adapt = (launch) => launch } = job;
    const { exitCode: code } = await within(job.command.timeout, signal, (signal) =>
      this.sandbox.run(
        adapt({
          argv: ['/bin/sh', '-c', script],
          cwd,
          env,
          writable: [checkout.tree, checkout.scratch],
          readable: [checkout.objects],
          signal,
          onOutput(chunk, stream) {
            if (stream === 'stdout') stdout = (stdout + chunk.subarray(-TAIL).toString()).slice(-TAIL);
            filters[stream].write(chunk);
          },
        }),
      ),
    );
    filters.stdout.end();
    filters.stderr.end();
    if (code === null) signal.throwIfAborted();

    const lastWords = lastLine(tails.stderr) || lastLine(tails.stdout);
    const ending = code === null ? `timed out after ${formatDuration(job.command.timeout)}` : `exited with ${code}`;
    const says = lastWords ? `${ending} (${clip(lastWords, 200)})` : ending;
    return { ok: code === 0, timedOut: code === null, code, says, stdout };
  }
}

export const lastLine = (text: string): string =>
  stripVTControlCharacters(text)
    .trim()
    .split(/[\r\n]/)
    .at(-1)
    ?.trim() ?? '';

/** Reports are read and removed from here, so a link must not lead it out of the checkout. */
async function workingFolder(tree: string, cwd = '.'): Promise<string> {
  const [root, folder] = await Promise.all([realpath(tree), realpath(join(tree, cwd)).catch(() => '')]);
  if (`${folder}/`.startsWith(`${root}/`)) return folder;
  throw new Error(`this commit has no folder "${cwd}". Correct \`cwd\` in belay.yaml`);
}
