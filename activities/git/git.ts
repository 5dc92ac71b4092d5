import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { buffer, text } from 'node:stream/consumers';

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
}

const TIMEOUT_MS = 600_000;

/** Runs git on the repository `gitDir`, and returns what it printed. */
export async function git(
  gitDir: string,
  args: string[],
  { signal, input, cwd, env }: GitOptions = {},
): Promise<Buffer> {
  signal?.throwIfAborted();
  // Its own session: ssh cannot prompt, and a kill reaches its helpers and hooks too.
  const child = spawn('git', ['--git-dir', gitDir, ...args], {
    cwd,
    detached: true,
    env: { ...process.env, GIT_TERMINAL_PROMPT: '0', GIT_LITERAL_PATHSPECS: '1', LC_ALL: 'C', ...env },
  });
  const kill = () => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
    // A helper that left the group, such as a shared ssh connection, may still hold the pipes.
    child.stdout.destroy();
    child.stderr.destroy();
  };
  const timer = setTimeout(kill, TIMEOUT_MS);
  signal?.addEventListener('abort', kill);
  // Git may exit before it reads its input. Its exit code then tells why.
  child.stdin.on('error', () => {}).end(input);
  try {
    const [[exitCode], stdout, stderr] = await Promise.all([
      once(child, 'exit'),
      buffer(child.stdout).catch(() => undefined),
      text(child.stderr).catch(() => ''),
    ]);
    if (exitCode === 0 && stdout) return stdout;
    signal?.throwIfAborted();
    const cause = stderr.split('\n').filter((line) => line.trim() && !line.startsWith('hint:'));
    throw new GitError(exitCode, `git ${args[0]} failed: ${cause.slice(0, 3).join(' ') || 'it timed out'}`);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', kill);
  }
}

/** For questions that git answers "no" to by failing. */
export const orNothing = <T>(answer: Promise<T>): Promise<T | undefined> =>
  answer.catch((error) => {
    if (error instanceof GitError && error.exitCode !== null) return undefined;
    throw error;
  });
