// A coding CLI's own login, for a subscription. The sandbox gets a copy, so that the agent cannot change the user's.
import { lstatSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { InputError } from '../../domain/errors.ts';
import type { Driver } from './drivers.ts';

const MOST_BYTES = 2 ** 20;

export interface Login {
  env?: Record<string, string>;
  /** Below the scratch home. */
  files?: Record<string, string>;
  tokens: string[];
}

const tokensIn = (text: string): string[] => text.match(/[\w.-]{32,}/g) ?? [];

export function loginOf({ login: { file, variable = '' } }: Driver): Login {
  const token = process.env[variable];
  if (token) return { env: { [variable]: token }, tokens: [token] };
  try {
    const text = readFileSync(join(homedir(), file), 'utf8');
    return { files: { [file]: text }, tokens: tokensIn(text) };
  } catch {
    throw new InputError(`The agent has no login in ~/${file}. Log in with it${variable && `, or set ${variable}`}.`);
  }
}

/** What the copy holds after a session, in which the CLI may have renewed it. Call it when the agent's processes are gone. */
export function tokensLeftIn(home: string, { login }: Driver): string[] {
  const copy = join(home, login.file);
  try {
    const stats = lstatSync(copy);
    return stats.isFile() && stats.size <= MOST_BYTES ? tokensIn(readFileSync(copy, 'utf8')) : [];
  } catch {
    return [];
  }
}
