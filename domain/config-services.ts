// How belay.yaml names the services that Belay talks to, and the people who talk to it.
import { z } from 'zod';
import { ROLES } from './people.ts';
import { duration, keys, listOf, name, oneOf, orJust, text } from './schema-parts.ts';

const httpUrl = text
  .regex(/^https?:\/\/\S+$/, 'must be an http or https URL.')
  .transform((url) => url.replace(/\/+$/, ''));
const id = z.union([z.int(), text]).transform(String);

export const Forge = keys({
  kind: oneOf(['github', 'gitea']),
  url: httpUrl.optional(),
  repository: text.regex(/^[\w.-]+\/[\w.-]+$/, 'must be written owner/name.').optional(),
  token: text.optional(),
  app: keys({ id, privateKey: text }).optional(),
  webhookSecret: text.optional(),
})
  .refine(({ token, app }) => !token !== !app, 'needs either `token` or `app`. Give one of them.')
  .refine(({ kind, url, app }) => kind !== 'gitea' || (url && !app), 'for Gitea needs `url` and `token`.');
export type ForgeConfig = z.infer<typeof Forge>;

export const ownerAndName = (gitUrl: string): string | undefined =>
  /^[^/]*:(?:.*[/:])?([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/.exec(gitUrl)?.[1];

export const Slack = keys({
  channel: text,
  botToken: text,
  appToken: text.optional(),
  signingSecret: text.optional(),
  url: httpUrl.default('https://slack.com/api'),
}).refine(
  ({ appToken, signingSecret }) => !appToken !== !signingSecret,
  'needs either `appToken` (Socket Mode) or `signingSecret` (HTTP). Give one of them.',
);
export type SlackConfig = z.infer<typeof Slack>;

export const Notify = keys({
  webhook: text.optional(),
  pagerduty: orJust(
    'routingKey',
    keys({ routingKey: text, url: httpUrl.default('https://events.pagerduty.com') }),
  ).optional(),
  heartbeat: orJust('url', keys({ url: text, every: duration.prefault('1m') })).optional(),
}).prefault({});

const Person = keys({
  roles: listOf(oneOf(ROLES)).pipe(z.array(z.enum(ROLES)).min(1)),
  slack: text
    .regex(/^[UW][A-Z0-9]+$/, 'must be a member id such as U012AB3CD, from "Copy member ID" in the profile.')
    .optional(),
  forge: text.transform((login) => login.replace(/^@/, '')).optional(),
  email: text.optional(),
  team: name.optional(),
});

export const People = z
  .record(name, Person)
  .default({})
  .superRefine((people, context) => {
    for (const key of ['slack', 'forge', 'email'] as const) {
      const seen = new Set<string>();
      for (const [name, person] of Object.entries(people)) {
        const identity = person[key]?.toLowerCase() ?? `none ${name}`;
        if (seen.has(identity))
          context.addIssue({
            code: 'custom',
            path: [name, key],
            message: 'belongs to someone else too. Give each person their own.',
          });
        seen.add(identity);
      }
    }
  });

export const Registry = orJust(
  'url',
  keys({ url: httpUrl, username: text.optional(), password: text.optional(), timeout: duration.prefault('30m') }),
);

export const Temporal = keys({
  address: text,
  namespace: text.default('default'),
  /** Tells installations on one namespace apart. */
  queue: name.default('main'),
  apiKey: text.optional(),
  tls: z
    .preprocess(
      (value) => (value === true ? {} : value),
      z.union([z.literal(false), keys({ ca: text.optional(), cert: text.optional(), key: text.optional() })]),
    )
    .optional(),
});
