import { iso } from '../../domain/views.ts';
import { within } from '../../domain/waiting.ts';
import type { Sink } from './sink.ts';

const TIMEOUT_MS = 10_000;

export const webhookSink = (url: string): Sink => ({
  name: 'webhook',
  async send({ sentTo: _, at, ...message }, outer) {
    const response = await within(TIMEOUT_MS, outer, (signal) =>
      fetch(url, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ ...message, at: iso(at) }),
        redirect: 'error',
        signal,
      }),
    );
    await response.body?.cancel();
    if (!response.ok) throw new Error(`it answered ${response.status}`);
  },
});
