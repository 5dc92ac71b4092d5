import { type KnownBlock, LogLevel, WebAPIPlatformError, WebAPIRateLimitedError, WebClient } from '@slack/web-api';
import type { SlackConfig } from '../../domain/config-services.ts';
import { pause } from '../../domain/waiting.ts';
import { postJson } from '../http.ts';

export interface Post {
  /** What a notification shows. Already escaped. */
  text: string;
  blocks: KnownBlock[];
}

/** Where a message is. Editing needs the channel's id, which a name in the config does not give. */
export type MessageRef = `${string}/${string}`;

/** The SDK would print tokens' errors itself; Belay reports them once. */
export const silent = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  setLevel() {},
  setName() {},
  getLevel: () => LogLevel.ERROR,
};

/** The SDK's own retries would hide half an hour of outage from the sweep that is meant to see it. */
export const clientOptions = ({ url }: SlackConfig) => ({
  slackApiUrl: `${url}/`,
  retryConfig: { retries: 0 },
  timeout: 10_000,
  rejectRateLimitedCalls: true,
});

const GONE = ['message_not_found', 'cant_update_message', 'edit_window_closed'];

export class Slack {
  private readonly web: WebClient;

  constructor(private readonly config: SlackConfig) {
    this.web = new WebClient(config.botToken, { ...clientOptions(config), logger: silent });
  }

  async post(post: Post, signal: AbortSignal, thread?: MessageRef): Promise<MessageRef> {
    const [channel = this.config.channel, thread_ts] = thread?.split('/') ?? [];
    const request = { ...post, channel, thread_ts, parse: 'none', unfurl_links: false, unfurl_media: false } as const;
    const answer = await atSlacksPace(() => this.web.chat.postMessage(request), signal);
    return `${answer.channel}/${answer.ts}`;
  }

  /** A message that someone has deleted stays deleted. */
  async update(ref: MessageRef, post: Post, signal: AbortSignal): Promise<void> {
    const [channel = '', ts = ''] = ref.split('/');
    await atSlacksPace(() => this.web.chat.update({ ...post, channel, ts, parse: 'none' }), signal).catch((error) => {
      if (!(error instanceof WebAPIPlatformError && GONE.includes(error.data.error))) throw error;
    });
  }

  /** Answers a click or a command, for that person's eyes only. */
  async respond(responseUrl: string, post: Post, signal: AbortSignal): Promise<void> {
    await postJson(responseUrl, { ...post, response_type: 'ephemeral', replace_original: false }, signal);
  }

  async canOpenSocket(appToken: string): Promise<void> {
    await new WebClient(appToken, { ...clientOptions(this.config), logger: silent }).apps.connections.open();
  }

  /** Schedules a message and takes it back, which tries the channel and the scope and shows nothing. */
  async canPost(): Promise<void> {
    const request = {
      channel: this.config.channel,
      text: 'belay doctor',
      post_at: Math.floor(Date.now() / 1000) + 3600,
    };
    const { channel = '', scheduled_message_id = '' } = await this.web.chat.scheduleMessage(request).catch((error) => {
      throw new Error(
        `it cannot post in ${this.config.channel} (${error.data?.error ?? error.message}). Check the name, invite the app, and give it chat:write`,
      );
    });
    await this.web.chat.deleteScheduledMessage({ channel, scheduled_message_id });
  }

  async whoAmI(): Promise<string> {
    const { user, team } = await this.web.auth.test();
    return `${user} in ${team}`;
  }
}

async function atSlacksPace<T>(call: () => Promise<T>, signal: AbortSignal): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof WebAPIRateLimitedError)) throw error;
      await pause(error.retryAfter * 1000, signal);
    }
  }
}
