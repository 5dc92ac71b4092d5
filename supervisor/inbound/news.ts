import type { Context } from 'hono';
import { streamSSE } from 'hono/streaming';
import { HEARTBEAT_MS, type News } from '../../domain/views.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { parse, type SignedIn, whole } from './requests.ts';

const MOST_ENTRIES = 2000;
/** Lets the entries of a moment gather. */
const GATHER_MS = 15;

/** What has changed after `after`. A reader that is far behind, or has another ledger in mind, is told "anything". */
async function newsAfter(ledger: Ledger, after: number | undefined): Promise<News> {
  const seq = ledger.lastSeq;
  if (after === undefined || after > seq || seq - after > MOST_ENTRIES) return { seq, runs: 'any' };
  const { runs, upTo } = await ledger.history.runsSince(after, MOST_ENTRIES);
  return { seq: upTo, runs };
}

/** One stream for a whole page. It says only what to read again, so a slow reader costs no memory. */
export function streamNews(c: Context<SignedIn>, ledger: Ledger): Response {
  let after = parse(whole.optional(), c.req.header('last-event-id') ?? c.req.query('after'));
  // Or nginx would hold the events back.
  c.header('x-accel-buffering', 'no');
  return streamSSE(c, async (stream) => {
    let wake = () => {};
    const onWritten = () => wake();
    const heartbeat = setInterval(onWritten, HEARTBEAT_MS);
    ledger.on('written', onWritten);
    stream.onAbort(onWritten);
    try {
      while (!stream.aborted && c.var.isStillSignedIn()) {
        const woken = new Promise<void>((resolve) => {
          wake = resolve;
        });
        const news = await newsAfter(ledger, after);
        after = news.seq;
        await stream.writeSSE({ id: String(after), data: JSON.stringify(news) });
        if (after >= ledger.lastSeq) await woken;
        await stream.sleep(GATHER_MS);
      }
    } finally {
      clearInterval(heartbeat);
      ledger.off('written', onWritten);
    }
  });
}
