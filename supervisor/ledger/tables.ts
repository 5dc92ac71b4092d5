import { createHash, randomBytes } from 'node:crypto';
import { type Kysely, sql } from 'kysely';
import { InputError } from '../../domain/errors.ts';
import type { Entry } from '../../domain/events.ts';
import type { Milestone } from '../../policies/delivery.ts';

export const FORMAT = 1;

/** `events` is the truth. The others are derived from it, so that start-up and the figures need not read history. */
export interface Tables {
  meta: { format: number; installation: string };
  events: { seq: number; at: number; run: string | null; body: string; hash: string };
  runs: { id: string; seq: number; service: string; sha: string; status: string; view: string };
  milestones: Milestone & { seq: number };
  documents: { kind: string; key: string; body: string };
}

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

export type Database = Kysely<Tables>;
type EventRow = Tables['events'];

export const chained = (previousHash: string, { seq, at, run, body }: Omit<EventRow, 'hash'>): string =>
  createHash('sha256').update(`${previousHash}\n${seq}\n${at}\n${run}\n${body}`).digest('hex');

export const entryOf = ({ seq, at, body }: EventRow): Entry => ({ seq, at, event: JSON.parse(body) });

/** Creates the tables in an empty database, and returns the installation's id. */
export async function prepareTables(db: Database, dialect: Dialect): Promise<string> {
  const tables = (await db.introspection.getTables()).map(({ name }) => name);
  if (!tables.includes('meta')) await db.transaction().execute((transaction) => create(transaction, dialect));
  const { format, installation } = await db.selectFrom('meta').selectAll().executeTakeFirstOrThrow();
  if (format !== FORMAT) {
    throw new InputError(`The ledger has format ${format}, and this Belay reads format ${FORMAT}. Upgrade Belay.`);
  }
  return installation;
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
    .values({ format: FORMAT, installation: randomBytes(6).toString('hex') })
    .execute();
}
