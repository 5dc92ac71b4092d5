import { type Context, Hono } from 'hono';
import { deleteCookie, getCookie, setCookie } from 'hono/cookie';
import { z } from 'zod';
import { body, type SignedIn, word } from './requests.ts';
import { type Credentials, SESSION_MS, type Sessions } from './sessions.ts';
import { hashOf, type Tokens } from './tokens.ts';

export interface Access {
  tokens: Tokens;
  sessions: Sessions;
  origin?: string;
}

const SignIn = z.union([z.strictObject({ code: word }), z.strictObject({ token: word })]);

/** Where a one-time link leads. The code is in the fragment, which no server or proxy is sent. */
export const linkTo = (base: string, code: string): string => `${base}/#/sign-in/${code}`;

/** Signs browsers in and out, and lets no later route be reached without a token or a session. */
export function signInRoutes({ tokens, sessions, origin }: Access, installation: string) {
  // Installations on one machine share its cookies.
  const name = `belay-${installation}`;
  const credentialsOf = (c: Context): Credentials => ({
    cookie: getCookie(c, name) ?? '',
    key: c.req.header('belay-key') ?? '',
  });
  const tokenOf = (c: Context): string => {
    // Any other scheme is meant for a proxy in front.
    const bearer = c.req.header('authorization')?.match(/^Bearer (.*)/i)?.[1];
    return bearer === undefined ? (sessions.tokenOf(credentialsOf(c)) ?? '') : hashOf(bearer);
  };
  const cookieTerms = (c: Context) =>
    ({
      path: '/api',
      httpOnly: true,
      sameSite: 'Strict',
      secure: !!origin && c.req.header('origin') === origin,
    }) as const;

  return new Hono<SignedIn>()
    .post('/session', async (c) => {
      const request = await body(c, SignIn);
      const token = 'code' in request ? sessions.redeem(request.code) : hashOf(request.token.trim());
      if (!token)
        return c.json({ error: 'That link is used or has expired. `belay dashboard` prints a new one.' }, 401);
      if (!tokens.holderOf(token)) return c.json({ error: 'That token is not valid.' }, 401);
      const { cookie, key } = sessions.open(token);
      setCookie(c, name, cookie, { ...cookieTerms(c), maxAge: SESSION_MS / 1000 });
      return c.json({ key });
    })
    .use(async (c, next) => {
      const identify = () => tokens.holderOf(tokenOf(c));
      const person = identify();
      if (!person) return c.json({ error: 'That token is not valid. Check BELAY_TOKEN.' }, 401);
      c.set('person', person);
      c.set('isStillSignedIn', () => !!identify());
      return next();
    })
    .post('/session/end', (c) => {
      sessions.close(credentialsOf(c));
      deleteCookie(c, name, cookieTerms(c));
      return c.json({});
    })
    .post('/links', (c) => c.json({ url: linkTo(origin ?? new URL(c.req.url).origin, sessions.invite(tokenOf(c))) }));
}
