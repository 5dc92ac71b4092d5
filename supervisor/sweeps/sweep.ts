import { messageOf } from '../../domain/errors.ts';

export type Report = (problem: string) => void;

const LONGEST_BACKOFF_MS = 30_000;

/** A job that runs now and then, and at once when kicked, but never twice at a time. */
export class Sweep {
  private timer?: NodeJS.Timeout;
  private running?: Promise<void>;
  private again = false;
  private failures = 0;
  private readonly stopping = new AbortController();
  /** Why the last pass failed, if it did. */
  problem?: string;

  constructor(
    private readonly name: string,
    private readonly everyMs: number,
    private readonly job: (signal: AbortSignal) => Promise<void>,
    private readonly report: Report,
  ) {}

  kick(): void {
    if (this.stopping.signal.aborted) return;
    this.again = true;
    this.running ??= this.passes();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.running;
    clearTimeout(this.timer);
  }

  private async passes(): Promise<void> {
    clearTimeout(this.timer);
    const { signal } = this.stopping;
    while (this.again && !signal.aborted) {
      this.again = false;
      // Deferred, so that a kick from inside a ledger write never runs the job inside it.
      const problem = await Promise.resolve(signal)
        .then(this.job)
        .then(() => undefined, messageOf);
      if (problem && problem !== this.problem && !signal.aborted) this.report(`${this.name}: ${problem}`);
      this.problem = problem;
      this.failures = problem ? this.failures + 1 : 0;
    }
    this.running = undefined;
    // Something that keeps failing is asked less and less often.
    const backOff = Math.min(LONGEST_BACKOFF_MS, this.everyMs * 1.2 ** this.failures);
    this.timer = setTimeout(() => this.kick(), Math.max(this.everyMs, backOff)).unref();
  }
}
