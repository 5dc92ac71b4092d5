// Where Belay may listen, and whom it answers. A page on another site must not be able to use a person's browser.
import type { MiddlewareHandler } from 'hono';
import { InputError } from '../../domain/errors.ts';

export interface Place {
  /** The address that Belay listens on. */
  host: string;
  /** Where people reach it, through a proxy that ends TLS. */
  origin?: string;
}

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/.test(host);
export const inUrl = (host: string): string => (host.includes(':') ? `[${host}]` : host);

export function refuseIfExposed({ host, origin }: Place): void {
  if (origin || isLoopback(host)) return;
  throw new InputError(
    `Belay will not listen on ${host} without TLS, since tokens pass through it. Put a proxy in front, and set \`origin: https://…\` in belay.yaml.`,
  );
}

/** Why a request is refused, if it is. */
export function objectionTo({ host, origin }: Place, url: URL, headers: Headers): string | undefined {
  const { pathname: path, hostname } = url;
  // These are signed, so a proxy may forward them under any name.
  if (path.startsWith('/webhooks/')) return undefined;
  // Probes and scrapers in a cluster use whichever name or address they have for the pod.
  if (!isLoopback(host) && ['/healthz', '/metrics'].includes(path)) return undefined;
  // Any other name could be one that an attacker has pointed at this address.
  const isOurs = isLoopback(hostname) || hostname === inUrl(host) || (origin && hostname === new URL(origin).hostname);
  if (!isOurs) return `Belay is not known as ${hostname}. If it should be, set \`origin\` in belay.yaml.`;

  // Anyone may link to the page, which holds no data.
  if (!path.startsWith('/api/') && headers.get('sec-fetch-mode') === 'navigate') return undefined;
  const from = headers.get('origin');
  const isOwnPage = from === null || from === origin || (isLoopback(hostname) && from === url.origin);
  const isSameOrigin = ['same-origin', 'none'].includes(headers.get('sec-fetch-site') ?? 'none');
  return isOwnPage && isSameOrigin ? undefined : 'Requests from other sites are refused.';
}

export const ownOriginOnly =
  (place: Place): MiddlewareHandler =>
  async (c, next) => {
    const error = objectionTo(place, new URL(c.req.url), c.req.raw.headers);
    return error ? c.json({ error }, 403) : next();
  };
