import { serveStatic } from '@hono/node-server/serve-static';
import { Hono } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { ownOriginOnly, type Place } from './origins.ts';

const [NONE, SELF] = [["'none'"], ["'self'"]];

/** The guards that every request passes, and the dashboard's built files from `folder`. */
export function createSite(place: Place, folder: string) {
  const files = serveStatic({ root: folder });
  return new Hono()
    .use(
      secureHeaders({
        contentSecurityPolicy: {
          defaultSrc: NONE,
          scriptSrc: SELF,
          styleSrc: SELF,
          imgSrc: SELF,
          connectSrc: SELF,
          baseUri: NONE,
          formAction: NONE,
          frameAncestors: NONE,
          // With no policy allowed, the browser itself refuses to make markup of a string.
          requireTrustedTypesFor: ["'script'"],
          trustedTypes: NONE,
        },
        xFrameOptions: 'DENY',
        // That is for whoever ends TLS to say.
        strictTransportSecurity: false,
      }),
      ownOriginOnly(place),
      async (c, next) => {
        await next();
        // An asset's name holds its hash.
        const isLasting = c.req.path.startsWith('/assets/') && c.res.ok;
        c.res.headers.set('cache-control', isLasting ? 'max-age=31536000, immutable' : 'no-store');
      },
    )
    .get('/', files)
    .get('/assets/*', files);
}
