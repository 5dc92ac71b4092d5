import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { Kysely, SqliteDialect } from 'kysely';
import { InputError, messageOf } from '../../domain/errors.ts';
import { remembered } from '../../domain/serial.ts';
import { Ledger, type Store } from './ledger.ts';
import type { Tables } from './tables.ts';

const RESERVE_BYTES = 2 * 1024 * 1024;

/** Opens the ledger in `folder` as its one supervisor. */
export async function openLedger(folder: string): Promise<Ledger> {
  const lock = takeLock(folder);
  const file = join(folder, 'ledger.db');
  const reserve = join(folder, 'reserve');
  try {
    if (!existsSync(reserve)) writeFileSync(reserve, Buffer.alloc(RESERVE_BYTES));
  } catch {
    // The disk is full already. Starting matters more than the reserve.
    rmSync(reserve, { force: true });
  }
  try {
    return await Ledger.open({
      db: connect(new Sqlite(file)),
      dialect: 'sqlite',
      freeReserve: () => rmSync(reserve, { force: true }),
      unlock: () => lock.close(),
    });
  } catch (error) {
    lock.close();
    if (error instanceof InputError) throw error;
    throw new InputError(`${file} cannot be opened as a ledger: ${messageOf(error)}. Restore it from a backup.`);
  }
}

export function openLedgerInMemory(now?: () => number): Promise<Ledger> {
  const store: Store = { db: connect(new Sqlite(':memory:')), dialect: 'sqlite', freeReserve() {}, unlock() {} };
  return Ledger.open(store, now);
}

function connect(database: Sqlite.Database): Kysely<Tables> {
  database.pragma('journal_mode = WAL');
  database.pragma('synchronous = FULL');
  const statements = new Map<string, Sqlite.Statement>();
  const prepare = (sql: string) => remembered(statements, sql, () => database.prepare(sql));
  return new Kysely({ dialect: new SqliteDialect({ database: { prepare, close: () => database.close() } }) });
}

/** A file lock, so the kernel gives it up however the process ends. */
function takeLock(folder: string): Sqlite.Database {
  const lock = new Sqlite(join(folder, 'lock'), { timeout: 0 });
  try {
    lock.pragma('journal_mode = MEMORY');
    return lock.exec('begin exclusive');
  } catch (error) {
    lock.close();
    if (!(error instanceof Sqlite.SqliteError && error.code === 'SQLITE_BUSY')) throw error;
    throw new InputError(`Another Belay is already running on ${folder}. Use it, or stop it first.`);
  }
}
