import { randomUUID } from 'node:crypto';
import type { Event } from './events.ts';

/** What the outside world is told of the action that it serves. */
export interface ActionContext {
  /** The same on every attempt. */
  id: string;
  run: string;
  signal: AbortSignal;
  log(text: string): void;
  /** What an earlier attempt wrote down with `remember`. */
  note?: string;
  remember(note: string): Promise<void>;
  /** Records a fact that others should not have to wait for. */
  announce(event: Event): Promise<void>;
}

/** For a look at the world that belongs to no run. */
export const looking = (signal: AbortSignal): ActionContext => ({
  id: `look-${randomUUID()}`,
  run: '',
  signal,
  log() {},
  async remember() {},
  async announce() {},
});
