import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { InputError } from '../../domain/errors.ts';

export class GitError extends Error {
  constructor(
    readonly exitCode: number | null,
    message: string,
  ) {
    super(message);
  }
}

export interface GitOptions {
  signal?: AbortSignal;
  input?: Uint8Array | string;
  cwd?: string;
  env?: Record<string, string>;
  /** Git starts the far end itself, and a far end that is killed leaves its locks in someone else's repository. */
  servesItself?: boolean;
  /** An exit code besides 0 that comes with an answer. */
  succeedsWith?: number;
}

const TIMEOUT_MS = 600_000;
const GRACE_MS = 200;
const MOST_MEBIBYTES = 64;

/** Runs git on the repository `gitDir`, and returns what it printed. */
export async function git(
  gitDir: string,
  args: string[],
  { signal, input, cwd, env, servesItself, succeedsWith }: GitOptions = {},
): Promise<Buffer> {
  signal?.throwIfAborted();
  // Its own session: ssh cannot prompt, and a kill reaches its helpers and hooks too.
  const child = spawn('git', ['--git-dir', gitDir, ...args], {
    cwd,
    detached: true,
    env: { ...process.env, GIT_TERMINAL_PROMPT: '0', GIT_LITERAL_PATHSPECS: '1', LC_ALL: 'C', ...env },
  });
  const timers: NodeJS.Timeout[] = [];
  const signalGroup = (name: NodeJS.Signals) => {
    try {
      if (child.pid && (servesItself || (child.exitCode ?? child.signalCode) === null)) process.kill(-child.pid, name);
    } catch {
      // The group is gone already.
    }
  };
  const killGroup = () => {
    signalGroup('SIGKILL');
    // A helper that left the group, such as a shared ssh connection, may still hold the pipes.
    child.stdout.destroy();
    child.stderr.destroy();
  };
  // The far end sees the line drop and tidies up, as a server would. It shares our pipes, so it is waited for.
  const hangUp = () => {
    child.kill('SIGKILL');
    timers.push(setTimeout(signalGroup, GRACE_MS, 'SIGTERM'), setTimeout(killGroup, 2 * GRACE_MS));
  };
  const kill = servesItself ? hangUp : killGroup;
  timers.push(setTimeout(kill, TIMEOUT_MS));
  signal?.addEventListener('abort', kill);
  // Git may exit before it reads its input. Its exit code then tells why.
  child.stdin.on('error', () => {}).end(input);
  const chunks: Buffer[] = [];
  let room = MOST_MEBIBYTES * 2 ** 20;
  child.stdout.on('data', (chunk: Buffer) => {
    room -= chunk.length;
    if (room < 0) killGroup();
    else chunks.push(chunk);
  });
  try {
    const [[exitCode], , stderr] = await Promise.all([
      once(child, 'exit'),
      once(child.stdout, 'close'),
      text(child.stderr).catch(() => ''),
    ]);
    if (room < 0) throw new InputError(`what git ${args[0]} printed is past the limit of ${MOST_MEBIBYTES} MiB`);
    const isAnswer = exitCode === 0 || (exitCode === succeedsWith && chunks.length > 0);
    if (isAnswer && child.stdout.readableEnded) return Buffer.concat(chunks);
    signal?.throwIfAborted();
    const cause = stderr.split('\n').filter((line) => line.trim() && !line.startsWith('hint:'));
    throw new GitError(exitCode, `git ${args[0]} failed: ${cause.slice(0, 3).join(' ') || 'it timed out'}`);
  } finally {
    timers.forEach(clearTimeout);
    signal?.removeEventListener('abort', kill);
  }
}

/** For questions that git answers "no" to by failing. */
export const orNothing = <T>(answer: Promise<T>): Promise<T | undefined> =>
  answer.catch((error) => {
    if (error instanceof GitError && error.exitCode !== null) return undefined;
    throw error;
  });
