import { resolve } from 'node:path';
import { InputError } from '../../domain/errors.ts';
import { findProgram, SYSTEM_PATH } from './programs.ts';

export interface Launch {
  argv: string[];
  cwd: string;
  /** The whole environment: nothing is inherited. */
  env: Record<string, string>;
  /** Folders inside a hidden folder that this process may use, at the same path. */
  writable?: string[];
  readable?: string[];
  /** It sees only the system and those folders, writes nowhere else, and has a network of its own. */
  confined?: boolean;
  signal: AbortSignal;
  onOutput(chunk: Buffer, stream: 'stdout' | 'stderr'): void;
}

/** `exitCode` is null when the launch's `signal` ended it, and 128 plus the number for any other signal. */
export interface Exit {
  exitCode: number | null;
}

export function quote(word: string): string {
  if (word.includes('\0')) throw new InputError('A command, its folder or its environment holds a NUL character.');
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/**
 * The last step of set-up: a shell reads this from a pipe and becomes the command. So the environment is on no
 * command line and reaches no earlier step. The braces keep a script that was cut short from running at all.
 */
export function launchScript({ argv, cwd, env }: Pick<Launch, 'argv' | 'cwd' | 'env'>): string {
  const [name, ...args] = argv;
  if (!name) throw new InputError('A command needs a program to run.');
  const program = 'PATH' in env || name.includes('/') ? name : (findProgram(name, SYSTEM_PATH) ?? name);
  return `{
    cd ${quote(resolve(cwd))} || exit
    unset PATH PWD OLDPWD SHLVL
    ${Object.entries(env).map(exportLine).join('\n')}
    echo "started $$" >&2
    exec ${[program, ...args].map(quote).join(' ')} </dev/null >&5 2>&6 3>&- 4>&- 5>&- 6>&-
  }\n`;
}

function exportLine([name, value]: [string, string]): string {
  if (!/^[A-Za-z_]\w*$/.test(name)) {
    throw new InputError(`"${name}" cannot name an environment variable. Use letters, digits and underscores.`);
  }
  return `export ${name}=${quote(value)} || exit`;
}
