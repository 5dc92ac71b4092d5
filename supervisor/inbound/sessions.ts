import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { DAY_MS } from '../../domain/text.ts';
import { hashOf } from './tokens.ts';

export const SESSION_MS = 7 * DAY_MS;
const LINK_MS = 600_000;
const MOST_PER_TOKEN = 20;

/** What a browser holds. Cookies go to every port of a host, so the cookie is no use without the page's own key. */
export type Credentials = { cookie: string; key: string };
/** By the hash of a secret: the hash of the token that it stands for. */
type Grants = Map<string, { token: string; expiresAt: number }>;

const secret = (): string => randomBytes(24).toString('base64url');
const idOf = ({ cookie, key }: Credentials): string => hashOf(`${cookie} ${key}`);

/** Browsers' sessions, and the one-time links that open one. Each stands for a token, and so ends with it. */
export class Sessions {
  private readonly links: Grants = new Map();
  private readonly sessions: Grants;

  constructor(
    /** Holds hashes only, so that a restart signs nobody out. */
    private readonly file: string,
    private readonly now: () => number,
  ) {
    try {
      this.sessions = new Map(JSON.parse(readFileSync(file, 'utf8')));
    } catch {
      this.sessions = new Map();
    }
  }

  /** The code of a one-time link. It is kept nowhere. */
  invite(token: string): string {
    const code = secret();
    this.grant(this.links, hashOf(code), token, LINK_MS);
    return code;
  }

  redeem(code: string): string | undefined {
    const token = this.granted(this.links, hashOf(code));
    this.links.delete(hashOf(code));
    return token;
  }

  open(token: string): Credentials {
    const credentials = { cookie: secret(), key: secret() };
    this.grant(this.sessions, idOf(credentials), token, SESSION_MS);
    this.save();
    return credentials;
  }

  tokenOf(credentials: Credentials): string | undefined {
    return this.granted(this.sessions, idOf(credentials));
  }

  close(credentials: Credentials): void {
    if (this.sessions.delete(idOf(credentials))) this.save();
  }

  private granted(grants: Grants, id: string): string | undefined {
    const grant = grants.get(id);
    return grant && this.now() < grant.expiresAt ? grant.token : undefined;
  }

  private grant(grants: Grants, id: string, token: string, ms: number): void {
    grants.set(id, { token, expiresAt: this.now() + ms });
    const surplus = [...grants].filter(([, each]) => each.token === token).slice(0, -MOST_PER_TOKEN);
    const expired = [...grants].filter(([each]) => !this.granted(grants, each));
    for (const [each] of [...surplus, ...expired]) grants.delete(each);
  }

  private save(): void {
    try {
      writeFileSync(this.file, JSON.stringify([...this.sessions]), { mode: 0o600 });
    } catch {
      // A full disk must not keep anyone from the kill switch.
    }
  }
}
