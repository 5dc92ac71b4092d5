import type { ActionContext } from '../../domain/context.ts';

export interface Attempt {
  ok: boolean;
  timedOut: boolean;
  says: string;
}

/** `printed` is a commit, full or short, or an image reference; empty if nothing runs. */
export type VersionAnswer = { printed: string } | { down: string; hopeless?: boolean };

/** Where one environment of one service runs. A target reports and never judges. */
export interface Target {
  /** `scriptsFrom` is the commit whose files may be used to find out. */
  version(scriptsFrom: string, context: ActionContext): Promise<VersionAnswer>;
  deploy(sha: string, context: ActionContext): Promise<Attempt>;
  rollback(sha: string, context: ActionContext): Promise<Attempt>;
  /** Stops remote work that a killed deploy of `sha` may have left going. */
  cancel?(sha: string, context: ActionContext): Promise<Attempt>;
  /** Direct access, which the shipped policy denies and the `command` target does not offer. */
  alter?(what: 'schema' | 'monitoring', context: ActionContext): Promise<Attempt>;
}
