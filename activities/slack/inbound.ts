import { once } from 'node:events';
import { z } from 'zod';
import type { SlackConfig } from '../../domain/config-services.ts';
import { isSigned } from '../forges/news.ts';
import { clientOptions, silent } from './slack.ts';

/** A click or a slash command, as words: a button is the command that it stands for. */
export interface SlackRequest {
  /** The same if Slack, or anyone else, sends it again. */
  id: string;
  member: string;
  words: string[];
  responseUrl: string;
}

const common = { trigger_id: z.string(), response_url: z.url() };
const Click = z.object({
  ...common,
  user: z.object({ id: z.string() }),
  actions: z.tuple([z.object({ action_id: z.string(), value: z.string() })]),
});
const Command = z.object({ ...common, user_id: z.string(), text: z.string().default('') });

export function requestIn(payload: unknown): SlackRequest | undefined {
  const { data: click } = Click.safeParse(payload);
  if (click)
    return {
      id: click.trigger_id,
      member: click.user.id,
      words: [click.actions[0].action_id, click.actions[0].value],
      responseUrl: click.response_url,
    };
  const { data: command } = Command.safeParse(payload);
  return (
    command && {
      id: command.trigger_id,
      member: command.user_id,
      words: command.text.split(/\s+/).filter(Boolean),
      responseUrl: command.response_url,
    }
  );
}

export const FRESH_MS = 300_000;

export function isFromSlack(secret: string, body: Uint8Array, timestamp = '', signature = ''): boolean {
  const isFresh = Math.abs(Date.now() - Number(timestamp) * 1000) <= FRESH_MS;
  return (
    isFresh &&
    signature.startsWith('v0=') &&
    isSigned(secret, Buffer.concat([Buffer.from(`v0:${timestamp}:`), body]), signature.slice(3))
  );
}

export function payloadOfForm(body: Uint8Array): unknown {
  const form = Object.fromEntries(new URLSearchParams(Buffer.from(body).toString()));
  return form.payload ? JSON.parse(form.payload) : form;
}

/** Holds one Socket Mode connection, and returns when it ends. The SDK's own reconnecting gives up on a network error. */
export async function listenOnSocket(
  config: SlackConfig,
  onPayload: (payload: unknown) => void,
  signal: AbortSignal,
): Promise<void> {
  const { SocketModeClient } = await import('@slack/socket-mode');
  const client = new SocketModeClient({
    appToken: config.appToken ?? '',
    autoReconnectEnabled: false,
    logger: silent,
    clientOptions: clientOptions(config),
  });
  client.on('slack_event', ({ ack, body }) => {
    ack().catch(() => {});
    onPayload(body);
  });
  const done = new AbortController();
  const stopped = once(signal, 'abort', { signal: done.signal }).catch(() => {});
  const closed = new Promise((resolve) => client.once('disconnected', resolve));
  try {
    await Promise.race([client.start().then(() => closed), stopped]);
  } finally {
    done.abort();
    void client.disconnect();
  }
}
