import { createHmac, timingSafeEqual } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { within } from '../../domain/waiting.ts';

export function isSigned(secret: string, content: Uint8Array, hexSignature: string): boolean {
  const expected = createHmac('sha256', secret).update(content).digest();
  const given = Buffer.from(hexSignature, 'hex');
  return given.length === expected.length && timingSafeEqual(given, expected);
}

/** A webhook is never evidence. It only tells whoever waits on a repository to look now. */
export class News extends EventEmitter<{ branch: []; checks: [] }> {
  constructor(private readonly pollMs: number) {
    super();
    this.setMaxListeners(0);
  }

  /** Looks again after each piece of news, or else at each poll, and returns the last thing seen. */
  async lookUntil<T>(
    ms: number,
    outer: AbortSignal,
    look: (signal: AbortSignal) => Promise<T>,
    settled: (seen: T) => boolean,
  ): Promise<T> {
    const deadline = Date.now() + ms;
    for (;;) {
      const done = new AbortController();
      // Listening starts first, so that news during a look is not missed.
      const news = once(this, 'checks', { signal: done.signal }).catch(() => {});
      try {
        const seen = await look(outer);
        if (settled(seen) || Date.now() >= deadline) return seen;
        await within(Math.min(this.pollMs, deadline - Date.now()), outer, async (signal) => {
          if (!signal.aborted) await Promise.race([news, once(signal, 'abort')]);
        });
        outer.throwIfAborted();
      } finally {
        done.abort();
      }
    }
  }
}
