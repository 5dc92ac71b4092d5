import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from './text.ts';

export const pause = (ms: number, signal: AbortSignal): Promise<void> => sleep(ms, undefined, { signal });

/** Gives `job` a signal that also fires after `ms`. */
export async function within<T>(ms: number, outer: AbortSignal, job: (signal: AbortSignal) => Promise<T>): Promise<T> {
  // Not AbortSignal.any: on Node 20 it leaks under a long-lived signal, and can lose a timeout to garbage collection.
  const controller = new AbortController();
  const forward = () => controller.abort(outer.reason);
  const timer = setTimeout(() => controller.abort(new Error(`no answer within ${formatDuration(ms)}`)), ms);
  if (outer.aborted) forward();
  outer.addEventListener('abort', forward);
  try {
    return await job(controller.signal);
  } finally {
    clearTimeout(timer);
    outer.removeEventListener('abort', forward);
  }
}

/** Gives `job` a signal that fires `ms` after `outer` does. */
export async function withGrace<T>(
  ms: number,
  outer: AbortSignal,
  job: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer.throwIfAborted();
  const controller = new AbortController();
  const forward = () => setTimeout(() => controller.abort(outer.reason), ms).unref();
  outer.addEventListener('abort', forward);
  return job(controller.signal).finally(() => outer.removeEventListener('abort', forward));
}

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 5000;

/** Looks again and again, less and less often, and returns the last thing seen. */
export async function lookUntil<T>(
  ms: number,
  signal: AbortSignal,
  look: () => Promise<T>,
  settled: (seen: T) => boolean,
): Promise<T> {
  const deadline = performance.now() + ms;
  for (let gap = FIRST_PAUSE_MS; ; gap = Math.min(gap * 1.5, LONGEST_PAUSE_MS)) {
    const seen = await look();
    const left = deadline - performance.now();
    if (settled(seen) || left <= 0) return seen;
    await pause(Math.min(gap, left), signal);
  }
}
