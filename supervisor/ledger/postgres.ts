import { Kysely, PostgresDialect, type PostgresPool, type PostgresPoolClient, sql } from 'kysely';
import pg from 'pg';
import { InputError, messageOf } from '../../domain/errors.ts';
import { Serial } from '../../domain/serial.ts';
import { pause } from '../../domain/waiting.ts';
import { Ledger } from './ledger.ts';
import type { Tables } from './tables.ts';

const LOCK = 0x62656c61;
const PING_MS = 500;
/** A supervisor that has not heard from the database for this long takes its lock for lost. */
const SILENCE_MS = 3000;
/** Longer than that, so that the old supervisor's commands are gone before the new one's start. */
const TAKEOVER_MS = 5000;

export interface Standby {
  onStandby(): void;
  /** The lock is gone, or may be. Nothing more can be written. */
  onLost(why: string): void;
}

/**
 * Waits until this supervisor is the active one. The lock and every write share one connection, so one that has lost
 * the lock cannot write.
 */
export async function openPostgresLedger(url: string, { onStandby, onLost }: Standby): Promise<Ledger> {
  const never = new AbortController().signal;
  const types = {
    getTypeParser: ((oid, format) =>
      oid === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(oid, format)) as typeof pg.types.getTypeParser,
  };
  const client = new pg.Client({ connectionString: url, types, connectionTimeoutMillis: 10_000 });
  let state: 'waiting' | 'active' | 'over' = 'waiting';
  const lose = (error: unknown) => {
    if (state === 'active') onLost(messageOf(error));
    state = 'over';
  };
  client.on('error', lose);
  await client.connect().catch((error) => {
    throw new InputError(
      `The ledger's database cannot be reached (${messageOf(error)}). Check \`ledger\` in belay.yaml.`,
    );
  });
  // The server ends the session of a supervisor that is frozen or cut off, which frees the lock.
  await client.query(
    "set idle_session_timeout = '10s'; set idle_in_transaction_session_timeout = '10s'; set synchronous_commit = on",
  );

  const tryLock = async () => (await client.query('select pg_try_advisory_lock($1) as held', [LOCK])).rows[0].held;
  if (!(await tryLock())) {
    try {
      onStandby();
    } catch (error) {
      await client.end();
      throw error;
    }
    while (!(await tryLock())) await pause(PING_MS, never);
  }

  const pool = oneAtATime(client, () => {
    state = 'over';
    return client.end();
  });
  const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
  const ledger = await Ledger.open({ db, dialect: 'postgres', freeReserve() {}, unlock() {} }).catch(async (error) => {
    await pool.end();
    throw error;
  });
  if (ledger.all('run').length > 0) await pause(TAKEOVER_MS, never);

  state = 'active';
  const keepAsking = async () => {
    while (state === 'active') {
      const silence = setTimeout(
        () => setImmediate(() => isAnswered || lose('the database does not answer')),
        SILENCE_MS,
      );
      let isAnswered = false;
      await sql`select 1`.execute(db).finally(() => clearTimeout(silence));
      isAnswered = true;
      await pause(PING_MS, never);
    }
  };
  keepAsking().catch(lose);
  return ledger;
}

/** A pool that lends its one connection to one caller at a time, and never makes another. */
function oneAtATime(client: pg.Client, end: () => Promise<void>): PostgresPool {
  const turns = new Serial();
  const query = client.query.bind(client) as PostgresPoolClient['query'];
  return {
    end,
    connect: () =>
      new Promise((lend) => void turns.run(() => new Promise<void>((done) => lend({ query, release: () => done() })))),
  };
}
