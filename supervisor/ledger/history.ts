import { setImmediate } from 'node:timers/promises';
import type { Entry } from '../../domain/events.ts';
import type { Run } from '../../domain/run.ts';
import { DRILLS } from '../../domain/standing.ts';
import type { RunView } from '../../domain/views.ts';
import type { Milestone } from '../../policies/delivery.ts';
import { isRunEvent } from './apply.ts';
import { applyToRun } from './apply-to-run.ts';
import { type Database, entryOf } from './tables.ts';

const STRIDE = 4000;

/** Reads what is no longer kept in memory. */
export class History {
  constructor(private readonly db: Database) {}

  async entries(run: string): Promise<Entry[]> {
    return (await this.db.selectFrom('events').selectAll().where('run', '=', run).orderBy('seq').execute()).map(
      entryOf,
    );
  }

  /** The runs that entries after `seq` are about, at most `most` entries on, and the last of those entries. */
  async runsSince(seq: number, most: number): Promise<{ runs: string[]; upTo: number }> {
    const rows = await this.db
      .selectFrom('events')
      .select(['seq', 'run'])
      .where('seq', '>', seq)
      .orderBy('seq')
      .limit(most)
      .execute();
    return { runs: [...new Set(rows.flatMap(({ run }) => run ?? []))], upTo: rows.at(-1)?.seq ?? seq };
  }

  async run(id: string): Promise<Run | undefined> {
    return foldRun(await this.entries(id));
  }

  /** Newest first. Drills are listed only when asked for. */
  async runs(filter: {
    id?: string;
    service?: string;
    sha?: string;
    before?: string;
    limit?: number;
  }): Promise<RunView[]> {
    let query = this.db.selectFrom('runs').select('view').orderBy('seq', 'desc');
    for (const column of ['id', 'service', 'sha'] as const) {
      if (filter[column] !== undefined) query = query.where(column, '=', filter[column]);
    }
    if (filter.before)
      query = query.where('seq', '<', this.db.selectFrom('runs').select('seq').where('id', '=', filter.before));
    if (!filter.id && !filter.service) query = query.where('service', '!=', DRILLS);
    const rows = await (filter.limit ? query.limit(filter.limit) : query).execute();
    return rows.map(({ view }) => JSON.parse(view));
  }

  async runsNamed(ids: string[]): Promise<RunView[]> {
    if (ids.length === 0) return [];
    const rows = await this.db.selectFrom('runs').select('view').where('id', 'in', ids).execute();
    return rows.map(({ view }) => JSON.parse(view));
  }

  /** When the first entry was written. */
  async began(): Promise<number | undefined> {
    return (await this.db.selectFrom('events').select('at').where('seq', '=', 1).executeTakeFirst())?.at;
  }

  /** About the newest `most` in environments of these names, back to `since`. Oldest first. */
  async milestones(environments: string[], since: number, most: number): Promise<Milestone[]> {
    const found: (Milestone & { seq: number })[] = [];
    const query = this.db.selectFrom('milestones').selectAll().where('environment', 'in', environments);
    // A stride at a time, so that a long history delays no halt.
    for (let isMore = environments.length > 0; isMore && found.length < most; await setImmediate()) {
      const last = found.at(-1);
      const older = last ? query.where('seq', '<', last.seq) : query;
      const rows = (await older.orderBy('seq', 'desc').limit(STRIDE).execute()).filter(({ at }) => at >= since);
      found.push(...rows);
      isMore = rows.length === STRIDE;
    }
    return found.reverse();
  }
}

export const foldRun = (entries: Entry[]): Run | undefined =>
  entries.reduce<Run | undefined>(
    (run, { event, at }) => (isRunEvent(event) ? applyToRun(run, event, at) : run),
    undefined,
  );
