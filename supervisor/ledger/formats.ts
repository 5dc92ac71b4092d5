import { randomBytes } from 'node:crypto';
import { sql } from 'kysely';
import { InputError } from '../../domain/errors.ts';
import type { Database } from './tables.ts';

const APPEND_ONLY = {
  sqlite: ['update', 'delete'].map(
    (change) =>
      `create trigger events_no_${change} before ${change} on events begin select raise(abort, 'the ledger is append-only'); end`,
  ),
  postgres: [
    `create function events_refuse() returns trigger language plpgsql as $$ begin raise 'the ledger is append-only'; end $$`,
    'create trigger events_append_only before update or delete or truncate on events execute function events_refuse()',
  ],
};
export type Dialect = keyof typeof APPEND_ONLY;

type Migration = (db: Database, dialect: Dialect) => Promise<void>;

/**
 * The nth makes format n of the one before. A released one never changes, nor may any rewrite an event, since that would
 * break the chain. Each format has a ledger in test/ledgers/.
 */
export const MIGRATIONS: Migration[] = [create];

/** Brings an empty or older database to the newest format, all or nothing, and returns the installation's id. */
export async function migrate(db: Database, dialect: Dialect, migrations = MIGRATIONS): Promise<string> {
  const meta = () => db.selectFrom('meta').selectAll().executeTakeFirstOrThrow();
  const tables = (await db.introspection.getTables()).map(({ name }) => name);
  const format = tables.includes('meta') ? (await meta()).format : 0;
  const newest = migrations.length;
  if (format > newest)
    throw new InputError(
      `The ledger has format ${format}, and this Belay reads up to format ${newest}. Upgrade Belay.`,
    );
  if (format < newest) {
    await db.transaction().execute(async (transaction) => {
      for (const migration of migrations.slice(format)) await migration(transaction, dialect);
      await transaction.updateTable('meta').set({ format: newest }).execute();
    });
  }
  return (await meta()).installation;
}

async function create(db: Database, dialect: Dialect): Promise<void> {
  const statements = [
    sql`create table meta (format integer not null, installation text not null)`,
    sql`create table events (seq integer primary key, at bigint not null, run text, body text not null, hash text not null)`,
    sql`create index events_by_run on events (run, seq)`,
    sql`create table runs (id text primary key, seq integer not null, service text not null, sha text not null, status text not null, view text not null)`,
    sql`create index runs_by_commit on runs (sha, service, seq)`,
    sql`create index runs_by_service on runs (service, seq)`,
    sql`create index runs_by_age on runs (seq)`,
    sql`create table milestones (seq integer primary key, at bigint not null, service text not null, environment text not null, type text not null, sha text, run text, merged bigint)`,
    sql`create table documents (kind text not null, key text not null, body text not null, primary key (kind, key))`,
    ...APPEND_ONLY[dialect].map((statement) => sql.raw(statement)),
  ];
  for (const statement of statements) await statement.execute(db);
  await db
    .insertInto('meta')
    .values({ format: 1, installation: randomBytes(6).toString('hex') })
    .execute();
}
