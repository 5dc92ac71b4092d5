import { remembered, Serial } from '../../domain/serial.ts';

/** The reason for an abort that leaves an action unfinished in the ledger, to be recovered at the next start. */
export const SHUTDOWN = new Error('Belay is shutting down.');

interface Lane {
  queue: Serial;
  jobs: number;
  current?: { controller: AbortController; over: Promise<unknown> };
}

/**
 * Work under way, one job per run at a time. A retried activity queues behind its first attempt and then finds the
 * recorded result, which is how it joins.
 */
export class Flights {
  private readonly lanes = new Map<string, Lane>();
  private closed = false;

  async run<T>(run: string, job: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const lane = remembered(this.lanes, run, (): Lane => ({ queue: new Serial(), jobs: 0 }));
    lane.jobs++;
    try {
      return await lane.queue.run(() => {
        if (this.closed) throw SHUTDOWN;
        const controller = new AbortController();
        const result = job(controller.signal);
        lane.current = { controller, over: result.catch(() => {}) };
        return result;
      });
    } finally {
      if (--lane.jobs === 0) this.lanes.delete(run);
    }
  }

  /** Resolves once the run's current job, and every process it started, is gone. */
  async abort(run: string, reason: Error = new Error('The run was stopped.')): Promise<void> {
    const current = this.lanes.get(run)?.current;
    current?.controller.abort(reason);
    await current?.over;
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.lanes.keys()].map((run) => this.abort(run, SHUTDOWN)));
  }
}
