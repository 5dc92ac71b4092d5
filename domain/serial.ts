/** Runs jobs one at a time, in the order given. */
export class Serial {
  private tail: Promise<unknown> = Promise.resolve();

  /** A job that is aborted while it waits for its turn rejects at once and never runs. */
  run<T>(job: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      const giveUp = () => reject(signal?.reason);
      if (signal?.aborted) return giveUp();
      signal?.addEventListener('abort', giveUp, { once: true });
      this.tail = this.tail
        .then(() => {
          signal?.removeEventListener('abort', giveUp);
          signal?.throwIfAborted();
          return job();
        })
        .then(resolve, reject);
    });
  }
}

/** The value under `key`, made on first use. */
export function remembered<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  if (!map.has(key)) map.set(key, make());
  return map.get(key) as V;
}
