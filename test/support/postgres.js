// A real Postgres server in a scratch folder.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import pg from 'pg';
import { eventually } from './processes.js';
import { findProgram, freePort } from './servers.js';

export const findPostgres = async () => ({
  initdb: await findProgram('initdb', 'postgresql'),
  postgres: await findProgram('postgres', 'postgresql'),
});

export async function startPostgres({ initdb, postgres }) {
  const folder = mkdtempSync(join(tmpdir(), 'belay-postgres-'));
  // It refuses to run as root. In a user namespace root can appear as someone else, and still read its own cache.
  const asUser = process.getuid() === 0 ? ['unshare', '--user', '--map-user=1000', '--map-group=1000'] : [];
  const run = (...argv) => execa([...asUser, ...argv][0], [...asUser, ...argv].slice(1), { stdio: 'ignore' });
  await run(initdb, '-D', folder, '-U', 'belay', '-A', 'trust', '--no-sync');
  const port = await freePort();
  const server = run(postgres, '-D', folder, '-p', String(port), '-h', '127.0.0.1', '-k', folder);
  const stopped = server.catch(() => {});
  const urlOf = (database) => `postgres://belay@127.0.0.1:${port}/${database}`;

  async function query(url, text) {
    const client = new pg.Client(url);
    await client.connect();
    return client.query(text).finally(() => client.end());
  }
  await eventually('Postgres', () => query(urlOf('postgres'), 'select 1').catch(() => false));
  let databases = 0;
  return {
    query,
    async newDatabase() {
      await query(urlOf('postgres'), `create database test${++databases}`);
      return urlOf(`test${databases}`);
    },
    async stop() {
      server.kill('SIGQUIT');
      await stopped;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
