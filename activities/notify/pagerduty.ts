import { clip } from '../../domain/text.ts';
import { iso } from '../../domain/views.ts';
import { HttpError, postJson } from '../http.ts';
import { type Sink, Undeliverable } from './sink.ts';

export const pagerDutySink = ({ url, routingKey }: { url: string; routingKey: string }): Sink => ({
  name: 'pagerduty',
  async send({ id, at, page, text, topic, service, run, sha, status }, signal) {
    if (!page) return;
    const payload = {
      summary: clip(text, 1024),
      source: 'belay',
      severity: 'critical',
      timestamp: iso(at),
      component: service,
      class: topic,
      custom_details: { run, sha, status, text },
    };
    // The same key on every retry, so that they open one alert.
    const event = { routing_key: routingKey, event_action: 'trigger', dedup_key: `belay-${at}-${id}`, payload };
    await postJson(`${url}/v2/enqueue`, event, signal).catch((error) => {
      throw error instanceof HttpError && error.status === 400 ? new Undeliverable(error.message) : error;
    });
  },
});
