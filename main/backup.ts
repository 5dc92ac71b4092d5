// Backups of the ledger. Everything else in the state folder is made again from it, or from the repository.
import { existsSync } from 'node:fs';
import { chmod, copyFile, mkdtemp, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import Sqlite from 'better-sqlite3';
import { InputError, messageOf } from '../domain/errors.ts';
import { CODING } from '../domain/standing.ts';
import type { Audit } from '../domain/views.ts';
import { audit } from '../supervisor/ledger/audit.ts';
import type { Ledger } from '../supervisor/ledger/ledger.ts';
import { ledgerFile, openLedger, takeLock } from '../supervisor/ledger/sqlite.ts';
import { type Installation, prepareFolder, readInstallation } from './installation.ts';

function withLocalLedger(folder: string): Installation {
  const installation = readInstallation(folder);
  if (installation.config.ledger)
    throw new InputError(
      'This ledger is on Postgres. Use pg_dump, or pg_restore and then `belay restore` with no file.',
    );
  return installation;
}

/** One moment of the ledger, whether or not Belay is running. */
export async function backUp(folder: string, name: string): Promise<{ file: string }> {
  const source = ledgerFile(withLocalLedger(folder).stateDir);
  const file = resolve(name);
  if (!existsSync(source)) throw new InputError(`There is no ledger in ${folder}. Run this where \`belay up\` runs.`);
  if (existsSync(file)) throw new InputError(`${name} exists already. Choose another name.`);
  const unfinished = `${file}.${process.pid}.partial`;
  const database = new Sqlite(source, { readonly: true });
  const mask = process.umask(0o077);
  try {
    database.prepare('vacuum into ?').run(unfinished);
    await rename(unfinished, file);
    return { file };
  } catch (error) {
    await rm(unfinished, { force: true });
    throw new Error(`${name} could not be written: ${messageOf(error)}.`);
  } finally {
    process.umask(mask);
    database.close();
  }
}

/** The ledger that it replaces is kept. */
export async function restore(folder: string, file: string): Promise<Audit & { replaced?: string }> {
  const installation = withLocalLedger(folder);
  if (!existsSync(file)) throw new InputError(`There is no ${file}. Check the path.`);
  prepareFolder(installation);
  const { stateDir } = installation;
  const lock = takeLock(stateDir);
  const staging = await mkdtemp(join(stateDir, 'restoring-'));
  try {
    // A ledger that was set aside, or copied with its folder, has its newest entries in a second file.
    for (const suffix of existsSync(`${file}-wal`) ? ['', '-wal'] : ['']) {
      await copyFile(file + suffix, ledgerFile(staging) + suffix);
      await chmod(ledgerFile(staging) + suffix, 0o600);
    }
    const report = await openLedger(staging)
      .then((ledger) => checkedAndDistrusted(installation, ledger))
      .catch((error) => {
        const cause = messageOf(error).replace(/^.* cannot be opened as a ledger: (.*)\. Run .*$/, '$1');
        throw new InputError(`${file} is not a sound backup, and nothing was changed: ${cause}`);
      });
    const current = ledgerFile(stateDir);
    const replaced = existsSync(current) ? `${current}.replaced-${Date.now()}` : undefined;
    for (const suffix of ['-wal', '-shm', '']) {
      if (existsSync(current + suffix))
        await (replaced ? rename(current + suffix, replaced + suffix) : rm(current + suffix));
    }
    await rename(ledgerFile(staging), current);
    return { ...report, replaced };
  } finally {
    await rm(staging, { recursive: true, force: true });
    lock.close();
  }
}

/** On Postgres `pg_restore` has put the backup in place, and this does the rest. */
export async function distrustRestored(folder: string): Promise<Audit> {
  const installation = readInstallation(folder);
  if (!installation.config.ledger) throw new InputError('Name the backup: `belay restore FILE`.');
  return checkedAndDistrusted(installation, await (await import('./offline.ts')).openIdleLedger(installation));
}

/** Whatever was taken away since the backup cannot be known, so all that could have been is taken away. */
async function checkedAndDistrusted({ config }: Installation, ledger: Ledger): Promise<Audit> {
  try {
    const report = await audit(ledger);
    if (!report.ok || report.entries === 0) throw new Error(report.problem ?? 'the ledger holds no entries');
    const by = 'belay restore';
    const why = 'the ledger was restored from a backup';
    const reason = `halted, because ${why}`;
    await ledger.write((draft) => {
      draft.add({ type: 'halt.set', scope: { all: true }, by, reason, stopped: [] });
      // What they did and were allowed after the backup is not known, so they must not go on, nor put anything back.
      for (const { id: run } of ledger.all('run'))
        draft.add({ type: 'run.closing', run, cause: 'escalated', reason, restore: false });
      for (const hash of ledger.keys('token')) draft.add({ type: 'token.revoked', hash, by });
      for (const service of new Set([...ledger.keys('standing'), ...config.services.keys(), CODING]))
        draft.add({ type: 'trust.lost', service, why });
    });
    return report;
  } finally {
    await ledger.close();
  }
}
