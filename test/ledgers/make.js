// `npx tsx test/ledgers/make.js`: has this Belay write a ledger, and keeps it as the sample of its format.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { MIGRATIONS } from '../../supervisor/ledger/formats.ts';
import { passEvals } from '../support/passed-evals.js';
import { environment, Project } from '../support/project.js';

const environments = ['staging', 'production'].map((name) => environment(name, { manifest: undefined }));
const project = new Project({ settings: { people: { lead: { roles: ['approve'] } } }, service: { environments } });
try {
  await passEvals(project);
  await project.up();
  const released = await project.ended(project.merge());
  await project.api(`/review/${released.id}/disagree`, { comment: 'Too early' });
  await project.ended(project.merge({ 'FAILS.production': 'cart\n', 'TODO.md': '- [ ] Add a note\n' }));
  await project.json(
    'work',
    join(project.clone, 'TODO.md'),
    '--service',
    'shop',
    '--agent',
    'false',
    '--check',
    'true',
  );
  await project.api('/drills', {});
  await project.api('/tokens', { person: 'lead' });
  project.merge({ 'FAILS.production': null });
  await project.approval();
  await project.api('/halt', { scope: { service: 'coding' }, reason: 'not today' });
  const runs = await project.api('/runs');
  await project.down();

  const db = new Sqlite(join(project.folder, '.belay/ledger.db'));
  const schema = db.prepare('select type, name, sql from sqlite_schema where sql is not null').all();
  const rows = schema
    .filter(({ type }) => type === 'table')
    .flatMap(({ name }) => {
      const values = db.pragma(`table_info(${name})`).map((column) => `quote(${column.name})`);
      return db
        .prepare(`select 'insert into ${name} values (' || ${values.join(" || ',' || ")} || ')' from ${name}`)
        .pluck()
        .all();
    });
  const stem = join(import.meta.dirname, `format-${MIGRATIONS.length}`);
  writeFileSync(`${stem}.sql`, `${[...schema.map(({ sql }) => sql), ...rows].join(';\n')};\n`);
  writeFileSync(`${stem}.json`, `${JSON.stringify(runs, null, 2)}\n`);
} finally {
  await project.remove();
}
