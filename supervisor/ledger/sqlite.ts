import { existsSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { Kysely, SqliteDialect } from 'kysely';
import { InputError, messageOf } from '../../domain/errors.ts';
import { remembered } from '../../domain/serial.ts';
import { checkNewest } from './damage.ts';
import { Ledger, type Store } from './ledger.ts';
import type { Tables } from './tables.ts';

const RESERVE_BYTES = 2 * 1024 * 1024;
/** Past this, reading every page would slow the start. `belay audit verify` reads them all. */
const CHECKED_BYTES = 32 * 1024 * 1024;

export const ledgerFile = (folder: string): string => join(folder, 'ledger.db');

/** Opens the ledger in `folder` as its one supervisor. One that is damaged is left as it is, unless `evenIfDamaged`. */
export async function openLedger(folder: string, { evenIfDamaged = false } = {}): Promise<Ledger> {
  const lock = takeLock(folder);
  const file = ledgerFile(folder);
  const reserve = join(folder, 'reserve');
  // Starting afresh would forget every halt and verified version, so a ledger that has gone must be noticed.
  const witness = join(folder, 'ledger.created');
  let database: Sqlite.Database | undefined;
  try {
    if (existsSync(witness) && !statSync(file, { throwIfNoEntry: false })?.size)
      throw new Error('it is missing or empty');
    database = new Sqlite(file);
    if (!evenIfDamaged && statSync(file).size <= CHECKED_BYTES) checkPages(database);
    const ledger = await Ledger.open({
      db: connect(database),
      dialect: 'sqlite',
      freeReserve: () => rmSync(reserve, { force: true }),
      unlock: () => lock.close(),
    });
    if (!evenIfDamaged) await checkNewest(ledger);
    database.pragma('journal_mode = WAL');
    database.pragma('synchronous = FULL');
    keep(witness, 0);
    keep(reserve, RESERVE_BYTES);
    return ledger;
  } catch (error) {
    database?.close();
    lock.close();
    if (error instanceof InputError) throw error;
    throw new InputError(`${file} cannot be opened as a ledger: ${messageOf(error)}. Run \`belay restore BACKUP\`.`);
  }
}

function checkPages(database: Sqlite.Database): void {
  const verdict = database.pragma('quick_check(1)', { simple: true });
  if (verdict !== 'ok') throw new Error(`its pages are damaged (${String(verdict).split('\n').at(-1)})`);
}

function keep(file: string, bytes: number): void {
  try {
    if (!existsSync(file)) writeFileSync(file, Buffer.alloc(bytes));
  } catch {
    // The disk is full already. Starting matters more.
    rmSync(file, { force: true });
  }
}

export function openLedgerInMemory(now?: () => number): Promise<Ledger> {
  const store: Store = { db: connect(new Sqlite(':memory:')), dialect: 'sqlite', freeReserve() {}, unlock() {} };
  return Ledger.open(store, now);
}

function connect(database: Sqlite.Database): Kysely<Tables> {
  const statements = new Map<string, Sqlite.Statement>();
  const prepare = (sql: string) => remembered(statements, sql, () => database.prepare(sql));
  return new Kysely({ dialect: new SqliteDialect({ database: { prepare, close: () => database.close() } }) });
}

/** npm may have skipped its build, or built it for another Node. */
export function requireSqlite(): void {
  try {
    new Sqlite(':memory:').close();
  } catch (cause) {
    throw new Error(
      `SQLite is not built for Node ${process.version}. Install Belay again, with \`--allow-scripts=better-sqlite3\`.`,
      { cause },
    );
  }
}

/** A file lock, so the kernel gives it up however the process ends. */
export function takeLock(folder: string): Sqlite.Database {
  requireSqlite();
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
