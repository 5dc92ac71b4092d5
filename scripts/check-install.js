// `node scripts/check-install.js [pack|git]`: installs Belay as its users do, outside the checkout and not as root, and
// releases a commit with it. It uses the Node and npm on PATH. From git it installs what is committed.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually } from '../test/support/processes.js';

const NOBODY = 65_534;
const checkout = join(import.meta.dirname, '..');
const home = mkdtempSync(join(tmpdir(), 'belay-install-'));
const [tools, shop] = ['tools', 'shop'].map((name) => join(home, name));
const ours = (program, ...args) => execFileSync(program, args, { cwd: checkout, encoding: 'utf8' }).trim();

const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
const { XDG_CACHE_HOME: _, ...inherited } = process.env;
const env = {
  ...Object.fromEntries(Object.entries(inherited).filter(([name]) => !name.startsWith('npm_'))),
  HOME: home,
  PATH: `${join(tools, 'bin')}:${join(tools, 'node_modules/.bin')}:${process.env.PATH}`,
  npm_config_registry: ours('npm', 'config', 'get', 'registry'),
  // Where SQLite has no prebuilt binary, it compiles against the headers that came with this Node.
  npm_config_nodedir: join(process.execPath, '../..'),
};
const theirs = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, env, ...user, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim();
const git = (...args) =>
  theirs(shop, 'git', '-c', 'user.name=A Developer', '-c', 'user.email=dev@example.com', ...args);
const belay = (...args) => JSON.parse(theirs(shop, 'belay', ...args, '--json'));

/** What follows `npm install`, as in docs/getting-started.md. */
const SOURCES = {
  pack() {
    const file = ours('npm', 'pack', '--silent', '--pack-destination', home).split('\n').at(-1);
    return ['--global', '--prefix', tools, '--allow-scripts=better-sqlite3', join(home, file)];
  },
  git() {
    ours('git', 'clone', '--quiet', '--bare', '--no-hardlinks', '.', join(home, 'belay.git'));
    return [`git+file://${join(home, 'belay.git')}`];
  },
};
const SCRIPTS = {
  'ci.sh': 'true',
  'deploy.sh': `echo "$BELAY_SHA" > "${home}/$BELAY_ENVIRONMENT"`,
  'version.sh': `cat "${home}/$BELAY_ENVIRONMENT" 2>/dev/null || true`,
};

let supervisor;
try {
  const source = SOURCES[process.argv[2] ?? 'pack']();
  for (const folder of [tools, shop]) mkdirSync(folder);
  for (const [name, line] of Object.entries(SCRIPTS))
    writeFileSync(join(shop, name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });
  if (user.uid) ours('chown', '-R', `${NOBODY}:${NOBODY}`, home);
  theirs(tools, 'npm', 'install', '--no-audit', '--no-fund', '--loglevel=error', ...source);

  git('init', '--quiet', '--initial-branch=main');
  git('add', '.');
  git('commit', '--quiet', '-m', 'Open the shop');
  belay('init');
  supervisor = spawn('belay', ['up', '--json'], { cwd: shop, env, ...user, stdio: ['ignore', 'pipe', 'inherit'] });
  const ended = once(supervisor, 'exit').then(() => Promise.reject(new Error('`belay up` ended.')));
  const { isolation } = JSON.parse(await Promise.race([once(supervisor.stdout, 'data'), ended]));

  git('commit', '--quiet', '--allow-empty', '-m', 'Improve the shop');
  const run = await eventually('the release', () => {
    for (const { id } of belay('approvals')) belay('approve', id);
    return belay('runs').find(({ endedAt }) => endedAt);
  });
  assert.deepEqual([run.status, theirs(home, 'cat', 'production')], ['released', git('rev-parse', 'HEAD')]);
  assert.equal(belay('eval', '--only', 'a clean release').failed, 0);
  console.log(`Installed and released on Node ${theirs(home, 'node', '--version')}, with isolation: ${isolation.is}.`);
} finally {
  if (supervisor?.kill()) await once(supervisor, 'exit');
  rmSync(home, { recursive: true, force: true });
}
