export type ImageReference = { repository: string; tag?: string; digest?: string };

const HOST = /^(?:[a-z\d](?:[a-z\d-]*[a-z\d])?(?:\.[a-z\d](?:[a-z\d-]*[a-z\d])?)*|\[[a-f\d:]+\])(?::\d+)?$/i;
const PATH_SEGMENT = /^[a-z\d]+(?:(?:\.|__?|-+)[a-z\d]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^[a-z][a-z\d]*(?:[-_+.][a-z][a-z\d]*)*:[a-f\d]{32,}$/i;
const MAX_REPOSITORY_LENGTH = 255;
const MAX_REFERENCE_LENGTH = 1024;

/** Reads `[host[:port]/]path[:tag][@digest]`, keeping the repository as it is spelled. */
export function parseImage(reference: string): ImageReference | undefined {
  if (reference.length > MAX_REFERENCE_LENGTH) return undefined;
  const [named = '', digest, ...extra] = reference.split('@');
  const colon = named.lastIndexOf(':');
  // A colon before the last slash belongs to the registry's port.
  const [repository, tag] = colon > named.lastIndexOf('/') ? [named.slice(0, colon), named.slice(colon + 1)] : [named];
  if (extra.length > 0 || !isRepository(repository)) return undefined;
  if (tag !== undefined && !TAG.test(tag)) return undefined;
  if (digest !== undefined && !DIGEST.test(digest)) return undefined;
  return { repository, ...(tag && { tag }), ...(digest && { digest }) };
}

export function formatImage({ repository, tag, digest }: ImageReference): string {
  return `${repository}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
}

/** Whether two spellings name one repository, as `nginx` and `docker.io/library/nginx` do. */
export function sameRepository(one: string, other: string): boolean {
  return qualify(one) === qualify(other);
}

function qualify(repository: string): string {
  const { host = 'docker.io', path } = splitHost(repository);
  const registry = host.toLowerCase().replace(/^index\.docker\.io$/, 'docker.io');
  return registry === 'docker.io' && !path.includes('/') ? `${registry}/library/${path}` : `${registry}/${path}`;
}

function isRepository(repository: string): boolean {
  if (repository.length > MAX_REPOSITORY_LENGTH) return false;
  const { host, path } = splitHost(repository);
  return (host === undefined || HOST.test(host)) && path.split('/').every((segment) => PATH_SEGMENT.test(segment));
}

function splitHost(repository: string): { host?: string; path: string } {
  const slash = repository.indexOf('/');
  const first = repository.slice(0, Math.max(slash, 0));
  const isHost = first === 'localhost' || /[.:A-Z]/.test(first);
  return isHost ? { host: first, path: repository.slice(slash + 1) } : { path: repository };
}

/** The commit in a bare sha, or in the tag of an image reference. */
export function commitIn(printed: string): string | undefined {
  const tag =
    printed
      .replace(/^["']|["']$/g, '')
      .replace(/@sha256:\w+$/, '')
      .split(':')
      .at(-1) ?? '';
  return tag
    .toLowerCase()
    .match(/(?<![0-9a-f])[0-9a-f]{7,40}(?![0-9a-f])/g)
    ?.at(-1);
}
