import { messageOf } from '../../domain/errors.ts';
import { parseImage } from '../../domain/image.ts';
import { formatDuration } from '../../domain/text.ts';
import { lookUntil, within } from '../../domain/waiting.ts';
import { basic } from '../forges/forge.ts';
import { send } from '../http.ts';
import type { Ci } from './checks.ts';

export interface Registry {
  url: string;
  username?: string;
  password?: string;
  timeout: number;
}

const ASK_MS = 15_000;
const MANIFESTS = [
  'oci.image.index.v1',
  'oci.image.manifest.v1',
  'docker.distribution.manifest.list.v2',
  'docker.distribution.manifest.v2',
];
const accept = MANIFESTS.map((type) => `application/vnd.${type}+json`).join(', ');

/** The status with which the registry answers for the image. */
export async function askFor(
  image: string,
  { url, username, password }: Registry,
  signal: AbortSignal,
): Promise<number> {
  const { repository = '', tag } = parseImage(image) ?? {};
  const path = repository.replace(/^([^/]*[.:][^/]*|localhost)\//, '');
  const login = password === undefined ? undefined : basic(username ?? '', password);
  const ask = (authorization?: string) =>
    fetch(`${url}/v2/${path}/manifests/${tag}`, {
      method: 'HEAD',
      headers: { accept, ...(authorization && { authorization }) },
      signal,
    }).catch((error) => {
      throw new Error(messageOf(error.cause ?? error));
    });

  let response = await ask(login);
  const challenge = response.headers.get('www-authenticate') ?? '';
  if (response.status === 401 && /^bearer /i.test(challenge)) {
    const { realm = '', ...query } = Object.fromEntries(
      [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map(([, key, value]) => [key, value]),
    );
    const { token, access_token } = JSON.parse(
      await send(`${realm}?${new URLSearchParams(query)}`, { headers: login ? { authorization: login } : {} }, signal),
    );
    response = await ask(`Bearer ${token ?? access_token}`);
  }
  return response.status;
}

/** CI is not done until its images exist. */
export const untilPushed = (ci: Ci, registry: Registry, imagesOf: (sha: string) => string[]): Ci => ({
  async check(sha, context) {
    const { signal } = context;
    const result = await ci.check(sha, context);
    for (const image of result.ok ? imagesOf(sha) : []) {
      const look = () =>
        within(ASK_MS, signal, (asking) => askFor(image, registry, asking)).then(
          (status) => status !== 200 && `the registry answers ${status}`,
          messageOf,
        );
      const lacking = await lookUntil(registry.timeout, signal, look, (seen) => !seen);
      signal.throwIfAborted();
      if (lacking)
        return { ok: false, says: `${image} was not pushed within ${formatDuration(registry.timeout)} (${lacking})` };
    }
    return result;
  },
});
