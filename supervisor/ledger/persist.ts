import type { Entry } from '../../domain/events.ts';
import type { Run } from '../../domain/run.ts';
import { type State, serviceState } from '../../domain/state.ts';
import { runView } from '../../domain/views.ts';
import type { Draft } from './draft.ts';
import { chained, type Database, type Tables } from './tables.ts';

export type Head = { seq: number; hash: string };

export const STORED_KINDS = [
  'service',
  'branch',
  'environment',
  'halt',
  'message',
  'token',
  'cursor',
  'board',
  'fleet',
  'finding',
  'merge',
  'standing',
  'review',
  'vigil',
  'attention',
] as const;

/** Writes a draft's entries after `head`, and all that is derived from them, in one transaction. */
export function persist(database: Database, before: State, head: Head, draft: Draft): Promise<Head> {
  const { entries, changes } = draft;
  return database.transaction().execute(async (db) => {
    let { seq, hash } = head;
    for (const { at, event } of entries) {
      const run = ('run' in event && event.run) || null;
      const row = { seq: ++seq, at, run, body: JSON.stringify(event) };
      hash = chained(hash, row);
      await db
        .insertInto('events')
        .values({ ...row, hash })
        .execute();
      const milestone = milestoneOf({ seq, at, event }, draft);
      if (milestone) await db.insertInto('milestones').values(milestone).execute();
    }
    for (const [id, run] of changes.run) await persistRun(db, before.get('run', id), run as Run, entries);
    for (const kind of STORED_KINDS) {
      for (const [key, document] of changes[kind]) await persistDocument(db, kind, key, document);
    }
    return { seq, hash };
  });
}

async function persistRun(db: Database, before: Run | undefined, run: Run, entries: Entry[]): Promise<void> {
  const { id, service, sha } = run;
  const view = runView(run);
  const shown = { status: view.status, view: JSON.stringify(view) };
  const admission = entries.find(({ event }) => event.type === 'run.admitted' && event.run === id);
  if (admission) {
    await db
      .insertInto('runs')
      .values({ id, seq: admission.seq, service, sha, ...shown })
      .execute();
  } else if (!before || JSON.stringify(runView(before)) !== shown.view) {
    await db.updateTable('runs').set(shown).where('id', '=', id).execute();
  }
}

/** A change of what an environment runs, for the delivery figures. */
function milestoneOf({ seq, at, event }: Entry, state: State): Tables['milestones'] | undefined {
  const type = /^environment\.(deploying|untouched|verified|adopted|restored)$/.exec(event.type)?.[1];
  if (!type || !('environment' in event)) return undefined;
  const { service, environment, run = null } = event;
  const merged = type === 'verified' ? serviceState(state, service).unreleased?.[0] : undefined;
  return { seq, at, service, environment, type, run, sha: 'sha' in event ? event.sha : null, merged: merged ?? null };
}

async function persistDocument(db: Database, kind: string, key: string, document: unknown): Promise<void> {
  if (document === undefined) {
    await db.deleteFrom('documents').where('kind', '=', kind).where('key', '=', key).execute();
    return;
  }
  const body = JSON.stringify(document);
  await db
    .insertInto('documents')
    .values({ kind, key, body })
    .onConflict((conflict) => conflict.columns(['kind', 'key']).doUpdateSet({ body }))
    .execute();
}
