// A stand-in for Slack that enforces its limits, and plays people who click and type.
import { createHmac, randomUUID } from 'node:crypto';
import { WebSocketServer } from 'ws';
import { eventually } from './processes.js';
import { serve } from './servers.js';

export const SLACK_ENV = { BOT: 'xoxb-stand-in', APP: 'xapp-stand-in', SIGNING: 'the-signing-secret' };
const POST_BURST = 5;

function faultsIn({ text = '', blocks }) {
  const over = (value, most) => String(value ?? '').length > most;
  const broken = (block) =>
    ({
      header: () => block.text.type !== 'plain_text' || over(block.text.text, 150),
      section: () => !block.text.text || over(block.text.text, 3000),
      context: () => block.elements.length > 10,
      actions: () =>
        block.elements.length > 25 ||
        block.elements.some((each) => over(each.text.text, 75) || over(each.value, 2000) || over(each.action_id, 255)),
    })[block.type]();
  return [
    !blocks?.length && 'no blocks, which in an update erases them',
    over(text, 4000) && 'msg_too_long',
    (blocks?.length > 50 || blocks?.some(broken)) && 'invalid_blocks',
    over(JSON.stringify(blocks), 13_000) && 'msg_blocks_too_long',
  ].filter(Boolean);
}

/** Whom a message would notify. */
function pingsIn({ text, blocks }) {
  const markup = [{ text }, ...blocks.map((block) => block.text).filter((each) => each?.type === 'mrkdwn')];
  return markup.flatMap(({ text, verbatim }) => [
    ...(text.match(/<[@!][^>]*>/g) ?? []),
    ...((!verbatim && text.match(/(?<!<)@\w+/g)) || []),
  ]);
}

export class Slack {
  messages = [];
  pings = [];
  faults = [];
  isDown = false;
  limitsPosts = true;
  #responses = new Map();
  #acknowledged = new Set();
  #postedAt = [];

  async listen(mode) {
    const { server, url, close } = await serve((request) => this.#answer(request));
    this.sockets = new WebSocketServer({ server }).on('connection', (socket) => {
      socket.on('message', (data) => this.#acknowledged.add(JSON.parse(data).envelope_id));
      socket.send(JSON.stringify({ type: 'hello' }));
    });
    const access = mode === 'socket' ? { appToken: '${APP}' } : { signingSecret: '${SIGNING}' };
    this.config = { channel: '#releases', botToken: '${BOT}', url: `${url}/api`, ...access };
    this.close = () => {
      this.dropSockets();
      close();
    };
    return Object.assign(this, { url, mode });
  }

  dropSockets() {
    for (const socket of this.sockets.clients) socket.terminate();
  }

  get topLevel() {
    return this.messages.filter(({ thread_ts }) => !thread_ts);
  }

  button(label) {
    return eventually(`a button "${label}"`, () =>
      this.topLevel
        .at(-1)
        ?.blocks.flatMap(({ elements = [] }) => elements)
        .find(({ text }) => text.text === label),
    );
  }

  click(belayUrl, member, { action_id, value }) {
    return this.#send(belayUrl, 'interactive', {
      type: 'block_actions',
      user: { id: member },
      actions: [{ action_id, value }],
    });
  }

  command(belayUrl, member, text) {
    return this.#send(belayUrl, 'slash_commands', { command: '/belay', user_id: member, text });
  }

  async signedPost(belayUrl, body, { secret = SLACK_ENV.SIGNING, ageSeconds = 0 } = {}) {
    const timestamp = Math.floor(Date.now() / 1000) - ageSeconds;
    const signature = `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`;
    const headers = {
      'content-type': 'application/x-www-form-urlencoded',
      'x-slack-request-timestamp': timestamp,
      'x-slack-signature': signature,
    };
    return (
      await fetch(`${belayUrl}/webhooks/slack`, { method: 'POST', headers, body, signal: AbortSignal.timeout(3000) })
    ).status;
  }

  /** Returns what that person is told. */
  async #send(belayUrl, type, fields) {
    const id = randomUUID();
    const payload = { ...fields, trigger_id: id, response_url: `${this.url}/respond/${id}` };
    if (this.mode === 'socket') {
      const socket =
        this.sockets.clients.values().next().value ??
        (await eventually('a socket', () => [...this.sockets.clients][0]));
      socket.send(JSON.stringify({ type, envelope_id: id, accepts_response_payload: true, payload }));
      await eventually('the acknowledgement', () => this.#acknowledged.has(id), 3000);
    } else {
      this.lastBody = new URLSearchParams(
        type === 'interactive' ? { payload: JSON.stringify(payload) } : payload,
      ).toString();
      if ((await this.signedPost(belayUrl, this.lastBody)) !== 200) this.faults.push('a genuine request was refused');
    }
    return eventually('the answer', () => this.#responses.get(id));
  }

  #answer({ url, headers, raw }) {
    if (this.isDown) return [503, 'down'];
    const [, kind, method] = url.pathname.split('/');
    if (kind === 'respond') {
      const response = JSON.parse(raw);
      if (this.#responses.has(method)) this.faults.push('a request was obeyed twice');
      this.faults.push(...faultsIn(response));
      this.#responses.set(method, response.blocks.flatMap(({ text }) => text?.text ?? []).join('\n'));
      return [200, 'ok'];
    }
    const refuse = (error) => [200, { ok: false, error }];
    const fields = Object.fromEntries(new URLSearchParams(raw.toString()));
    if (headers.authorization !== `Bearer ${method === 'apps.connections.open' ? SLACK_ENV.APP : SLACK_ENV.BOT}`)
      return refuse('invalid_auth');
    if (method === 'apps.connections.open') return [200, { ok: true, url: this.url.replace('http', 'ws') }];
    if (method === 'auth.test') return [200, { ok: true, user: 'belay', team: 'Shop' }];

    if (method === 'chat.scheduleMessage')
      return fields.channel === '#releases'
        ? [200, { ok: true, channel: 'C123', scheduled_message_id: 'Q1' }]
        : refuse('channel_not_found');
    if (method === 'chat.deleteScheduledMessage') return [200, { ok: true }];

    const message = { ...fields, blocks: JSON.parse(fields.blocks ?? 'null') };
    const [fault] = faultsIn(message);
    if (fault) return this.faults.push(fault) && refuse(fault);
    if (method === 'chat.update') {
      const earlier = fields.channel === 'C123' && this.messages.find(({ ts }) => ts === fields.ts);
      return earlier ? [200, { ok: Boolean(Object.assign(earlier, message)) }] : refuse('message_not_found');
    }
    if (this.limitsPosts && Date.now() - this.#postedAt.at(-POST_BURST) < POST_BURST * 1000)
      return [429, { ok: false, error: 'ratelimited' }, { 'retry-after': '1' }];
    this.#postedAt.push(Date.now());
    const ts = `1700000000.${String(this.messages.length).padStart(6, '0')}`;
    this.messages.push({ ...message, ts });
    this.pings.push(...pingsIn(message));
    return [200, { ok: true, channel: 'C123', ts }];
  }
}
