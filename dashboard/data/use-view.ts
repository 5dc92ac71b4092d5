import { useEffect, useState } from 'react';
import { HEARTBEAT_MS, type News } from '../../domain/views.ts';
import { get } from './api.ts';
import { listeners } from './news.ts';

export interface View<T> {
  data?: T;
  error?: Error;
}

interface Freshness {
  /** Only this run's entries change it. */
  run?: string;
  /** The least time between two reads. */
  paceMs?: number;
  /** For what changes with no entry in the ledger. */
  everyMs?: number;
  /** It is read once, and again only if that failed or this changes. */
  version?: string | number;
}

/** Approvals expire and findings fade with no entry to say so. */
const AGED_MS = 2 * HEARTBEAT_MS;

/** One of the API's views, read again whenever the ledger says that it may have changed. */
export function useView<T>(path: string, { run, paceMs = 0, everyMs, version }: Freshness = {}): View<T> {
  const [view, setView] = useState<View<T> & { path?: string }>({});
  useEffect(() => {
    const leaving = new AbortController();
    let [isReading, isStale, hasFailed, readAt] = [false, false, false, 0];

    async function read(): Promise<void> {
      isStale = true;
      if (isReading) return;
      for (isReading = true; isStale && !leaving.signal.aborted; ) {
        [isStale, readAt] = [false, performance.now()];
        const found = await get<T>(path, leaving.signal).then(
          (data): View<T> => ({ data }),
          (error): View<T> => ({ error }),
        );
        if (leaving.signal.aborted) return;
        hasFailed = !!found.error;
        setView((before) => ({ path, data: before.path === path ? before.data : undefined, ...found }));
        // Resting as long as the read took keeps a busy Belay from being kept busier.
        await new Promise((resolve) => setTimeout(resolve, Math.max(paceMs, performance.now() - readAt)));
      }
      isReading = false;
    }

    const onNews = ({ runs }: News, isNew: boolean) => {
      const isTouched = isNew && (!run || runs === 'any' || runs.includes(run));
      if (hasFailed || (version === undefined && (isTouched || performance.now() - readAt > AGED_MS))) void read();
    };
    void read();
    listeners.add(onNews);
    const timer = everyMs && setInterval(() => document.hidden || read(), everyMs);
    return () => {
      leaving.abort();
      listeners.delete(onNews);
      clearInterval(timer);
    };
  }, [path, run, paceMs, everyMs, version]);
  return view.path === path ? view : {};
}
