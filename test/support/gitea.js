// A real Gitea server in a scratch folder.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { eventually } from './processes.js';
import { freePort } from './servers.js';

export async function startGitea(program) {
  const folder = mkdtempSync(join(tmpdir(), 'belay-gitea-'));
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const config = join(folder, 'app.ini');
  const sections = {
    DEFAULT: { RUN_USER: userInfo().username, WORK_PATH: folder, I_AM_BEING_UNSAFE_RUNNING_AS_ROOT: true },
    server: { HTTP_ADDR: '127.0.0.1', HTTP_PORT: port, ROOT_URL: url, OFFLINE_MODE: true, DISABLE_SSH: true },
    database: { DB_TYPE: 'sqlite3', PATH: join(folder, 'gitea.db'), SQLITE_JOURNAL_MODE: 'WAL' },
    security: { INSTALL_LOCK: true },
    webhook: { ALLOWED_HOST_LIST: 'loopback' },
    'cron.update_checker': { ENABLED: false },
    api: { MAX_RESPONSE_ITEMS: 10 },
    indexer: { ISSUE_INDEXER_TYPE: 'db' },
    queue: { TYPE: 'channel' },
    i18n: { LANGS: 'en-US', NAMES: 'English' },
    log: { LEVEL: 'Error' },
  };
  const ini = Object.entries(sections).map(([name, keys]) =>
    [`[${name}]`, ...Object.entries(keys).map((pair) => pair.join(' = '))].join('\n'),
  );
  writeFileSync(config, ini.join('\n'));
  const gitea = (...args) => execa(program, [...args, '--config', config], { env: { HOME: folder } });

  await gitea('migrate');
  const { stdout } = await gitea(
    ...'admin user create --username team --password a-long-password --email team@example.com --admin --access-token'.split(
      ' ',
    ),
  );
  const token = /\b[0-9a-f]{40}\b/.exec(stdout)[0];
  const server = gitea('web');
  const stopped = server.catch(() => {});
  await eventually('Gitea', () =>
    fetch(`${url}/api/healthz`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );

  async function api(method, path, body) {
    const headers = { authorization: `token ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }
  async function stop() {
    server.kill('SIGKILL');
    await stopped;
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
  return { url, token, api, stop, gitDirOf: (name) => join(folder, `data/gitea-repositories/team/${name}.git`) };
}

/** An Actions runner that runs nothing: the test says what each job printed and how it ended. */
export async function scriptedRunner({ url, api }, repository) {
  const headers = { 'content-type': 'application/json' };
  async function call(method, body) {
    const request = { method: 'POST', headers, body: JSON.stringify(body) };
    return (await fetch(`${url}/api/actions/runner.v1.RunnerService/${method}`, request)).json();
  }
  const { token } = await api('POST', `/repos/${repository}/actions/runners/registration-token`);
  const { runner } = await call('Register', { name: 'scripted', token, labels: ['scripted'] });
  Object.assign(headers, { 'x-runner-uuid': runner.uuid, 'x-runner-token': runner.token });
  /** Takes a job, if one waits. `script` turns its commit into `[result, log]`. */
  return async function work(script) {
    const { task } = await call('FetchTask', {});
    if (!task) return;
    const [result, content] = await script(task.context.sha);
    await call('UpdateLog', { taskId: task.id, rows: [{ time: new Date(), content }], noMore: true });
    await call('UpdateTask', { state: { id: task.id, result: `RESULT_${result.toUpperCase()}` } });
  };
}
