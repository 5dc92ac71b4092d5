import type { Entry } from '../../domain/events.ts';
import { DRILLS } from '../../domain/standing.ts';
import type { Run } from '../../domain/state.ts';
import type { RunView } from '../../domain/views.ts';
import { isRunEvent } from './apply.ts';
import { applyToRun } from './apply-to-run.ts';
import { type Database, entryOf } from './tables.ts';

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
  async runs(filter: { id?: string; service?: string; sha?: string; limit?: number }): Promise<RunView[]> {
    let query = this.db.selectFrom('runs').select('view').orderBy('seq', 'desc');
    for (const column of ['id', 'service', 'sha'] as const) {
      if (filter[column] !== undefined) query = query.where(column, '=', filter[column]);
    }
    if (!filter.id && !filter.service) query = query.where('service', '!=', DRILLS);
    const rows = await (filter.limit ? query.limit(filter.limit) : query).execute();
    return rows.map(({ view }) => JSON.parse(view));
  }
}

export const foldRun = (entries: Entry[]): Run | undefined =>
  entries.reduce<Run | undefined>(
    (run, { event, at }) => (isRunEvent(event) ? applyToRun(run, event, at) : run),
    undefined,
  );
