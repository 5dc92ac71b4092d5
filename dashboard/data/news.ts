// The one event stream, and whether it can be believed.
import { HEARTBEAT_MS, type News } from '../../domain/views.ts';
import { query, request } from './api.ts';
import { store } from './store.ts';

const RETRY_MS = 1000;
const SILENCE_MS = 2.5 * HEARTBEAT_MS;

/** While the connection is lost: when the page last heard from Belay. */
const staleSince = store<number | undefined>(undefined);
export const useStaleSince = staleSince.useValue;

/** Each is told of every message. `isNew` is false for a mere heartbeat. */
export const listeners = new Set<(news: News, isNew: boolean) => void>();

async function listen(after: number | undefined, signal: AbortSignal, hear: (news: News) => void): Promise<void> {
  // Not EventSource, which can send no header and does not notice a connection that has gone silent.
  const { body } = await request(`/events${query({ after })}`, { signal });
  const reader = (body as NonNullable<typeof body>).pipeThrough(new TextDecoderStream()).getReader();
  let partial = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (partial + chunk.value).split('\n');
    partial = lines.pop() as string;
    for (const line of lines) if (line.startsWith('data: ')) hear(JSON.parse(line.slice('data: '.length)));
  }
}

/** Follows the ledger until the returned function is called. Each new connection goes on from the last one's place. */
export function followNews(): () => void {
  let seq: number | undefined;
  let heardAt = Date.now();
  let hangUp = () => {};

  function connect(): void {
    hangUp();
    // A browser allows six connections to a host. Tabs in the background must not take the one that a halt needs.
    if (document.hidden) return;
    const line = new AbortController();
    let timer: number | undefined;
    hangUp = () => {
      clearTimeout(timer);
      line.abort();
    };
    const lose = () => {
      if (line.signal.aborted) return;
      hangUp();
      staleSince.set(heardAt);
      timer = setTimeout(connect, RETRY_MS);
    };
    timer = setTimeout(lose, SILENCE_MS);
    listen(seq, line.signal, (news) => {
      clearTimeout(timer);
      timer = setTimeout(lose, SILENCE_MS);
      // Belay may have restarted with another config, which is in no entry.
      const wasLost = staleSince.get() !== undefined;
      for (const listener of listeners)
        listener(wasLost ? { ...news, runs: 'any' } : news, wasLost || news.seq !== seq);
      [seq, heardAt] = [news.seq, Date.now()];
      staleSince.set(undefined);
    }).then(lose, lose);
  }

  connect();
  document.addEventListener('visibilitychange', connect);
  return () => {
    document.removeEventListener('visibilitychange', connect);
    hangUp();
    staleSince.set(undefined);
  };
}
