import { iso } from '../../domain/views.ts';
import { postJson } from '../http.ts';
import type { Sink } from './sink.ts';

export const webhookSink = (url: string): Sink => ({
  name: 'webhook',
  send: async ({ sentTo: _, at, ...message }, signal) =>
    void (await postJson(url, { ...message, at: iso(at) }, signal)),
});
