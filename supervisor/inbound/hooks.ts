// The routes that need no token: signed requests from forges and Slack, and what monitoring reads.
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { z } from 'zod';
import { isSigned, type News } from '../../activities/forges/news.ts';

export interface Subscription {
  repository: string;
  secret: string;
  news: News;
}

export interface HookParts {
  subscriptions: Subscription[];
  /** False if the request is not Slack's. */
  fromSlack?(body: Uint8Array, timestamp?: string, signature?: string): boolean;
  /** What keeps Belay from releasing. Nothing, if it is healthy. */
  problems(): string[];
  metrics(): Promise<string>;
}

/** The most that GitHub sends. */
const FORGE_BYTES = 25 * 1024 * 1024;
const SLACK_BYTES = 1024 * 1024;
const Payload = z.object({ repository: z.object({ full_name: z.string() }).nullish() });
const MOVES_BRANCH = ['push', 'pull_request'];

const upTo = (maxSize: number) =>
  bodyLimit({ maxSize, onError: (c) => c.text('The request is too large.', 413, { connection: 'close' }) });

export function createHooks({ subscriptions, fromSlack, problems, metrics }: HookParts) {
  const hooks = new Hono();
  const secrets = [...new Set(subscriptions.map(({ secret }) => secret))];

  // A delivery carries no facts, so one that is replayed, doubled or out of order costs a fetch and starts nothing.
  hooks.post('/webhooks/forge', upTo(FORGE_BYTES), async (c) => {
    const body = Buffer.from(await c.req.arrayBuffer());
    const signature = c.req.header('x-hub-signature-256')?.replace(/^sha256=/, '') ?? '';
    const secret = secrets.find((each) => isSigned(each, body, signature));
    if (!secret) return c.text('The signature does not match forge.webhookSecret.', 401);

    const isForm = c.req.header('content-type')?.includes('urlencoded');
    const json = isForm ? new URLSearchParams(body.toString()).get('payload') : body.toString();
    const name = Payload.parse(JSON.parse(json ?? '')).repository?.full_name.toLowerCase();
    const topic = MOVES_BRANCH.includes(c.req.header('x-github-event') ?? '') ? 'branch' : 'checks';
    for (const each of subscriptions)
      if (each.secret === secret && each.repository.toLowerCase() === name) each.news.emit(topic);
    return c.body(null, 202);
  });

  hooks.post('/webhooks/slack', upTo(SLACK_BYTES), async (c) => {
    const body = Buffer.from(await c.req.arrayBuffer());
    const isProbe = new URLSearchParams(body.toString()).get('ssl_check') === '1';
    const isAccepted =
      isProbe || fromSlack?.(body, c.req.header('x-slack-request-timestamp'), c.req.header('x-slack-signature'));
    return isAccepted ? c.body(null, 200) : c.text('The signature is wrong or stale.', 401);
  });

  hooks.get('/healthz', (c) => {
    const found = problems();
    return c.json({ ok: found.length === 0, problems: found }, found.length === 0 ? 200 : 503);
  });
  hooks.get('/metrics', async (c) => c.text(await metrics(), 200, { 'content-type': 'text/plain; version=0.0.4' }));
  hooks.onError((_, c) => c.text('The body is not what this route takes.', 400));
  return hooks;
}
