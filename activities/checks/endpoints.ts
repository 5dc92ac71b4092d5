import { within } from '../../domain/waiting.ts';

/** The status of a GET of that path, or nothing if none came. */
export type Endpoints = (path: string, signal: AbortSignal) => Promise<number | undefined>;

const REQUEST_MS = 10_000;

/** With no query, escape or dot segment, it can name nothing but a page below the environment's own address. */
export const isPlainPath = (path: string): boolean => /^(?=\/)(\/[\w~-][\w.~-]*)*\/?$/.test(path);

/** It sends no credentials, follows no redirect and reads no body. An address that is not HTTP has no endpoints. */
export function endpointsAt(url = ''): Endpoints | undefined {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return undefined;
  const { origin, pathname } = new URL(url);
  return async (path, outer) => {
    try {
      return await within(REQUEST_MS, outer, async (signal) => {
        const response = await fetch(origin + pathname.replace(/\/$/, '') + path, { redirect: 'manual', signal });
        await response.body?.cancel();
        return response.status;
      });
    } catch {
      outer.throwIfAborted();
      return undefined;
    }
  };
}
