// What every HTTP service has in common: it may be down, slow or rate-limited, and a halt must not wait for it.
import { messageOf } from '../domain/errors.ts';
import { pause, within } from '../domain/waiting.ts';

const MOST_ANSWER_MIB = 32;
const REQUEST_MS = 15_000;
const PATIENCE_MS = 900_000;
const LONGEST_PAUSE_MS = 30_000;

export class HttpError extends Error {
  constructor(
    message: string,
    readonly status: number,
    /** Set if the service asked us to slow down. */
    readonly retryInMs?: number,
  ) {
    super(message);
  }
}

/** Trying again cannot help. */
export const isFinal = (error: unknown): error is HttpError =>
  error instanceof HttpError && error.status >= 400 && error.status < 500 && error.retryInMs === undefined;

export const retryAfter = (seconds: string | number | null | undefined): number => (Number(seconds ?? 60) || 1) * 1000;

/** A redirect would take a key elsewhere, and an endless answer would fill the supervisor's memory. */
export const waryFetch =
  (mostMib: number): typeof fetch =>
  async (url, init) => {
    const response = await fetch(url, { redirect: 'error', ...init });
    let bytes = 0;
    const bounded = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, stream) {
        bytes += chunk.length;
        if (bytes > mostMib * 2 ** 20) throw new Error(`its answer is longer than the limit of ${mostMib} MiB`);
        stream.enqueue(chunk);
      },
    });
    return new Response(response.body?.pipeThrough(bounded), response);
  };

/** The body of a 2xx answer. Any other is an HttpError. */
export function send(url: string, init: RequestInit, outer: AbortSignal): Promise<string> {
  return within(REQUEST_MS, outer, async (signal) => {
    const response = await waryFetch(MOST_ANSWER_MIB)(url, { ...init, signal }).catch((error) => {
      throw new Error(messageOf(error.cause ?? error));
    });
    const body = await response.text();
    if (response.ok) return body;
    const retryInMs = response.status === 429 ? retryAfter(response.headers.get('retry-after')) : undefined;
    throw new HttpError(`it answered ${response.status} ${body.slice(0, 200)}`.trim(), response.status, retryInMs);
  });
}

export const postJson = (url: string, body: unknown, signal: AbortSignal): Promise<string> =>
  send(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }, signal);

/** Waits out rate limits, and outages too if the request is safe to repeat. */
export async function patiently<T>(
  request: (signal: AbortSignal) => Promise<T>,
  signal: AbortSignal,
  repeatable: boolean,
): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS;
  for (let backOff = 200; ; backOff = Math.min(backOff * 2, LONGEST_PAUSE_MS)) {
    try {
      return await within(REQUEST_MS, signal, request);
    } catch (error) {
      const asked = error instanceof HttpError ? error.retryInMs : undefined;
      if (asked === undefined && (isFinal(error) || !repeatable || Date.now() > deadline)) throw error;
      await pause(asked ?? backOff, signal);
    }
  }
}

/** Every page of a list. */
export async function allPages<T>(size: number, page: (number: number) => Promise<T[]>): Promise<T[]> {
  const items: T[] = [];
  for (let number = 1; ; number++) {
    const more = await page(number);
    items.push(...more);
    if (more.length < size) return items;
  }
}
