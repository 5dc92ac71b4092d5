import type { Entry } from '../../domain/events.ts';
import type { Run } from '../../domain/run.ts';
import { DRILLS } from '../../domain/standing.ts';
import { pause } from '../../domain/waiting.ts';
import { foldRun } from '../ledger/history.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { type Report, Sweep } from '../sweeps/sweep.ts';

export interface RunNews {
  run: Run;
  /** All that the run has recorded. */
  entries: Entry[];
  /** What this follower has not dealt with yet. */
  fresh: Entry[];
  /** The ref that was returned when `key` was posted. */
  posted(key: string): string | undefined;
  /** Posts something once: it is recorded before and after, and a later call returns the ref. */
  once(key: string, post: () => Promise<string>): Promise<string>;
  signal: AbortSignal;
}

const BATCH = 2000;
const RETRY_MS = 1000;
/** Lets the entries of a moment gather, which saves requests and keeps out of the gate's way. */
const GATHER_MS = 100;

/**
 * Keeps something outside up to date with the runs. Its place in the ledger is recorded, so an outage or a restart
 * delays news and loses none.
 */
export async function follow(
  ledger: Ledger,
  follower: string,
  tell: (news: RunNews) => Promise<void>,
  report: Report,
): Promise<Sweep> {
  if (!ledger.get('cursor', follower)) await ledger.append({ type: 'report.caught-up', follower, seq: ledger.lastSeq });
  let cursor = ledger.get('cursor', follower)?.seq ?? 0;
  /** For runs that got ahead of the cursor because another run's news could not be told. */
  const toldUpTo = new Map<string, number>();

  async function tellOf(id: string, signal: AbortSignal): Promise<void> {
    const entries = await ledger.history.entries(id);
    const after = Math.max(cursor, toldUpTo.get(id) ?? 0);
    const fresh = entries.filter(({ seq, event }) => seq > after && !event.type.startsWith('report.'));
    const run = foldRun(entries);
    if (!run || run.service === DRILLS || fresh.length === 0) return;
    const refs = new Map(
      entries.flatMap(({ event }) => (event.type === 'report.posted' ? [[event.key, event.ref]] : [])),
    );
    const once: RunNews['once'] = async (key, post) => {
      if (!refs.has(key)) {
        await ledger.append({ type: 'report.begun', run: id, key });
        const ref = await post();
        await ledger.append({ type: 'report.posted', run: id, key, ref });
        refs.set(key, ref);
      }
      return refs.get(key) as string;
    };
    await tell({ run, entries, fresh, signal, once, posted: (key) => refs.get(key) });
    toldUpTo.set(id, entries.at(-1)?.seq ?? 0);
  }

  const catchUp = async (signal: AbortSignal) => {
    while (cursor < ledger.lastSeq) {
      await pause(GATHER_MS, signal);
      const { runs, upTo } = await ledger.history.runsSince(cursor, BATCH);
      const failures: unknown[] = [];
      for (const id of runs) await tellOf(id, signal).catch((error) => failures.push(error));
      if (failures.length > 0) throw failures[0];
      cursor = upTo;
      if (toldUpTo.size > 0) await ledger.append({ type: 'report.caught-up', follower, seq: cursor });
      for (const [id, seq] of toldUpTo) if (seq <= cursor) toldUpTo.delete(id);
    }
  };
  const sweep = new Sweep(`reporting to ${follower}`, RETRY_MS, catchUp, report);
  ledger.on('written', () => sweep.problem || sweep.kick());
  return sweep;
}
