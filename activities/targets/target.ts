import type { ActionContext } from '../../domain/context.ts';
import { messageOf } from '../../domain/errors.ts';

export interface Attempt {
  ok: boolean;
  timedOut: boolean;
  says: string;
}

export type Script = { path: string; bytes: Uint8Array };

/** `printed` is a commit, full or short, or an image reference; empty if nothing runs. */
export type VersionAnswer =
  | { printed: string /** It is what should be running, and is not serving. */; unwell?: string }
  | { down: string; hopeless?: boolean };

/** Where one environment of one service runs. A target reports and never judges. */
export interface Target {
  /** `scriptsFrom` is the commit whose files may be used to find out. */
  version(scriptsFrom: string, context: ActionContext): Promise<VersionAnswer>;
  /** For `belay doctor`: throws if something that a deploy needs, and `version` does not, is missing. */
  check?(signal: AbortSignal): Promise<unknown>;
  /** Given a note from an earlier attempt, it follows that attempt's work and starts none. */
  deploy(sha: string, context: ActionContext): Promise<Attempt>;
  /** `borrowed` are scripts that the commit does not have yet. */
  rollback(sha: string, context: ActionContext, borrowed: Script[]): Promise<Attempt>;
  /** Stops remote work that a killed deploy of `sha` may have left going. The context's note is that deploy's. */
  cancel?(sha: string, context: ActionContext): Promise<Attempt>;
  /** Gives `sha` that percentage of the traffic, beside the version that is running. Zero takes the canary away. */
  shift?(sha: string, weight: number, context: ActionContext): Promise<Attempt>;
  /** Direct access, which the shipped policy denies and the `command` target does not offer. */
  alter?(what: 'schema' | 'monitoring', context: ActionContext): Promise<Attempt>;
}

export const DEPLOY_MS = 1_800_000;
export const QUICK_MS = 30_000;

/** A platform that refuses, or cannot be reached, is something to report. */
export const attempting = (work: Promise<Attempt>, { signal }: ActionContext): Promise<Attempt> =>
  work.catch((error) => {
    signal.throwIfAborted();
    return { ok: false, timedOut: false, says: `failed: ${messageOf(error)}` };
  });
