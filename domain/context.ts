/** What the outside world is told of the action that it serves. */
export interface ActionContext {
  /** The same on every attempt. */
  id: string;
  run: string;
  signal: AbortSignal;
  log(text: string): void;
}

/** For a look at the world that belongs to no run. */
export const looking = (signal: AbortSignal): ActionContext => ({ id: 'look', run: '', signal, log() {} });
