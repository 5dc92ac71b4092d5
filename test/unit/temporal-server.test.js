import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { buildSync } from 'esbuild';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { InputError } from '../../domain/errors.ts';
import { findTemporal } from '../../main/temporal-program.ts';
import { startTemporal } from '../../main/temporal-server.ts';
import { eventually, isAlive } from '../support/processes.js';

// Lets a test stand in for the SDK, whose download would go to the internet.
const standIn = vi.hoisted(() => ({ sdk: undefined }));
vi.mock('node:module', async (importOriginal) => {
  const original = await importOriginal();
  const createRequire = (from) => (standIn.sdk ? { resolve: () => standIn.sdk } : original.createRequire(from));
  return { ...original, createRequire };
});

const found = await findTemporal(() => {}).catch((error) => error);
if (found instanceof Error && process.env.CI) throw found;
const program = found;

afterEach(() => {
  vi.unstubAllEnvs();
  standIn.sdk = undefined;
});

function scratch() {
  const folder = fs.mkdtempSync(join(tmpdir(), 'belay temporal?%-'));
  onTestFinished(() => fs.rmSync(folder, { recursive: true, force: true }));
  return folder;
}

function script(path, body) {
  fs.writeFileSync(path, `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}\n`, { mode: 0o755 });
  return path;
}

describe('finding the program', () => {
  const WORKING = `printf '#!/bin/sh\\necho whole\\n' >"$out"; chmod +x "$out"`;

  function bareMachine(download = `throw new Error('no internet')`) {
    const [bin, home] = [scratch(), scratch()];
    vi.stubEnv('PATH', bin);
    vi.stubEnv('XDG_CACHE_HOME', home);
    standIn.sdk = join(bin, 'sdk.cjs');
    fs.writeFileSync(
      standIn.sdk,
      `exports.TestWorkflowEnvironment = { async createLocal({ server }) { ${download}; return { teardown() {} }; } };`,
    );
    const installer = (name, body) =>
      script(
        join(bin, name),
        `while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/bin"; out=$2/bin/temporal; ${body}`,
      );
    return { bin, cache: join(home, 'belay'), installer };
  }
  const outputOf = (path) => execFileSync(path, { encoding: 'utf8' });

  test('installs once, then uses the cache in silence, and prefers PATH to both', async () => {
    const { bin, cache, installer } = bareMachine();
    installer('micromamba', WORKING);
    const report = vi.fn();
    expect(await findTemporal(report)).toBe(join(cache, 'temporal'));
    expect(await findTemporal(report)).toBe(join(cache, 'temporal'));
    expect(report).toHaveBeenCalledOnce();
    const own = script(join(bin, 'temporal'), '');
    expect(await findTemporal(report)).toBe(own);
  });

  test('passes over an installer that fails half way or delivers a broken program', async () => {
    const { cache, installer } = bareMachine();
    installer('micromamba', `${WORKING}; echo 'echo half' >>"$out"; exit 1`);
    installer('mamba', `${WORKING}; echo 'exit 1' >>"$out"`);
    installer('conda', WORKING);
    expect(outputOf(await findTemporal(() => {}))).toBe('whole\n');
    expect(fs.readdirSync(cache)).toEqual(['temporal']);
  });

  test('installs at the same time leave one whole program', async () => {
    const { cache, installer } = bareMachine();
    installer('micromamba', `echo '#!/bin/sh' >"$out"; chmod +x "$out"; sleep 0.2; echo 'echo whole' >>"$out"`);
    const outputs = [0, 100, 150].map(async (delayMs) => {
      await new Promise((resolve) => setTimeout(resolve, delayMs));
      return outputOf(await findTemporal(() => {}));
    });
    expect(await Promise.all(outputs)).toEqual(['whole\n', 'whole\n', 'whole\n']);
    expect(fs.readdirSync(cache)).toEqual(['temporal']);
  });

  test('clears away an interrupted install, but not one under way', async () => {
    const { cache, installer } = bareMachine();
    installer('conda', WORKING);
    for (const name of ['installing-old', 'installing-now']) fs.mkdirSync(join(cache, name), { recursive: true });
    fs.utimesSync(join(cache, 'installing-old'), 0, 0);
    await findTemporal(() => {});
    expect(fs.readdirSync(cache).sort()).toEqual(['installing-now', 'temporal']);
  });

  test("keeps the SDK's download", async () => {
    const { cache } = bareMachine(`require('node:fs').writeFileSync(
      server.executable.downloadDir + '/temporal-sdk-typescript-1.28.0', '#!/bin/sh\\necho whole', { mode: 0o755 })`);
    expect(await findTemporal(() => {})).toBe(join(cache, 'temporal'));
  });

  test('says what failed and how to install it', async () => {
    const { cache, installer } = bareMachine();
    installer('conda', 'echo no such package >&2; exit 1');
    const error = await findTemporal(() => {}).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(/no such package.*no internet.*brew install temporal/s);
    expect(fs.readdirSync(cache)).toEqual([]);
  });
});

const skipped = found instanceof Error ? ` (skipped: ${found.message})` : '';

describe.skipIf(skipped)(`the local server${skipped}`, () => {
  const onLinux = test.runIf(process.platform === 'linux');

  async function start(options) {
    const reports = [];
    const stateDir = options?.stateDir ?? scratch();
    const server = await startTemporal({ program, stateDir, report: (line) => reports.push(line), ...options });
    onTestFinished(() => server.stop());
    return { ...server, stateDir, reports };
  }

  async function withClient({ address }, use) {
    const connection = Connection.lazy({ address, interceptors: [] });
    return use(new Client({ connection }).workflow).finally(() => connection.close());
  }
  const startWorkflow = (server) =>
    withClient(server, (workflows) => workflows.start('any', { taskQueue: 'nobody', workflowId: 'first' }));
  const statusOfWorkflow = (server) =>
    withClient(server, async (workflows) => (await workflows.getHandle('first').describe()).status.name);
  const restarted = (server, oldPid) => eventually('a new server', () => server.pid() && server.pid() !== oldPid);

  test('takes a workflow at once, and keeps it across a stop', async () => {
    const server = await start();
    await startWorkflow(server);
    const pid = server.pid();
    await server.stop();
    expect([isAlive(pid), server.pid(), server.reports]).toEqual([false, undefined, []]);
    expect(await statusOfWorkflow(await start({ stateDir: server.stateDir }))).toBe('RUNNING');
  });

  onLinux("listens only on loopback, without the supervisor's environment", async () => {
    vi.stubEnv('DEPLOY_TOKEN', 'hunter2');
    const proc = `/proc/${(await start()).pid()}`;
    expect(fs.realpathSync(`${proc}/exe`)).toBe(fs.realpathSync(program));
    expect(fs.readFileSync(`${proc}/environ`, 'utf8')).not.toContain('hunter2');

    const open = fs.readdirSync(`${proc}/fd`).flatMap((fd) => {
      try {
        return fs.readlinkSync(`${proc}/fd/${fd}`);
      } catch {
        return [];
      }
    });
    const hosts = ['tcp', 'tcp6']
      .filter((table) => fs.existsSync(`${proc}/net/${table}`))
      .flatMap((table) => fs.readFileSync(`${proc}/net/${table}`, 'utf8').split('\n'))
      .map((line) => line.trim().split(/\s+/))
      .filter((fields) => fields[3] === '0A' && open.includes(`socket:[${fields[9]}]`))
      .map((fields) => fields[1].split(':')[0]);
    expect(new Set(hosts)).toEqual(new Set(['0100007F']));
  });

  test('comes back on the same address with its workflows', async () => {
    const server = await start();
    await startWorkflow(server);
    const pid = server.pid();
    process.kill(pid, 'SIGKILL');
    await restarted(server, pid);
    expect(await statusOfWorkflow(server)).toBe('RUNNING');
    expect(server.reports).toEqual([expect.stringContaining('Starting it again')]);
  });

  test('backs off while its port is taken, and keeps its database', async () => {
    const server = await start();
    await startWorkflow(server);
    const pid = server.pid();
    process.kill(pid, 'SIGKILL');
    const squatter = createServer().on('error', () => setImmediate(squat));
    const squat = () => squatter.listen(Number(server.address.split(':')[1]), '127.0.0.1');
    squat();
    await new Promise((resolve) => setTimeout(resolve, 1000));
    squatter.close();
    expect(server.reports.length).toBeGreaterThan(1);
    expect(server.reports.length).toBeLessThan(7);
    await restarted(server, pid);
    expect(await statusOfWorkflow(server)).toBe('RUNNING');
  });

  test('stays down when stopped between lives', async () => {
    const server = await start();
    process.kill(server.pid(), 'SIGKILL');
    await eventually('the death to be seen', () => server.reports.length > 0);
    await server.stop();
    await new Promise((resolve) => setTimeout(resolve, 500));
    expect(server.pid()).toBeUndefined();
  });

  test('does not take the winner of its port for itself', async () => {
    const rivalFolder = scratch();
    // On its first call only, this lets a rival server have the port before it starts the real one.
    const racing = script(
      join(rivalFolder, 'temporal'),
      `if mkdir '${rivalFolder}/once'; then
        for word; do [ "$last" = --port ] && port=$word; last=$word; done
        echo $port >'${rivalFolder}/port'
        '${program}' server start-dev --headless --ip 127.0.0.1 --port $port \\
          --dynamic-config-value frontend.enableServerVersionCheck=false >'${rivalFolder}/up' &
        until [ -s '${rivalFolder}/up' ]; do sleep 0.05; done
      fi
      exec '${program}' "$@"`,
    );
    const server = await start({ program: racing });
    expect(server.address).not.toBe(`127.0.0.1:${fs.readFileSync(join(rivalFolder, 'port'), 'utf8').trim()}`);
    await startWorkflow(server);
    expect(server.reports).toEqual([]);
  });

  test('several start at once', async () => {
    const servers = await Promise.all([start(), start(), start(), start()]);
    await Promise.all(servers.map(startWorkflow));
  });

  test.each([
    ['corrupt', 'not a database'.repeat(500)],
    ['half made', ''],
  ])('sets aside a %s database', async (_, content) => {
    const stateDir = scratch();
    fs.mkdirSync(join(stateDir, 'temporal'));
    fs.writeFileSync(join(stateDir, 'temporal/temporal.db'), content);
    const server = await start({ stateDir });
    await startWorkflow(server);
    expect(fs.existsSync(join(stateDir, 'temporal.broken/temporal.db'))).toBe(true);
    expect(server.reports).toEqual([expect.stringContaining('set aside')]);
  });

  test('gives up on a broken program with its last words', async () => {
    const broken = script(join(scratch(), 'temporal'), 'echo unknown flag >&2; exit 3');
    await expect(start({ program: broken })).rejects.toThrow('exit 3: unknown flag');
  });

  onLinux('dies with a supervisor that is killed', async () => {
    const stateDir = scratch();
    const contents = `import { startTemporal } from '../../main/temporal-server.ts';
      console.log((await startTemporal({ ...${JSON.stringify({ program, stateDir })}, report() {} })).pid());`;
    const stdin = { contents, resolveDir: import.meta.dirname };
    const [bundle] = buildSync({ stdin, bundle: true, platform: 'node', format: 'esm', write: false }).outputFiles;
    const supervisor = spawn(process.execPath, ['--input-type=module'], { stdio: ['pipe', 'pipe', 'inherit'] });
    onTestFinished(() => supervisor.kill('SIGKILL'));
    supervisor.stdin.end(bundle.text);
    const pid = Number.parseInt(await once(supervisor.stdout, 'data'), 10);
    expect(isAlive(pid)).toBe(true);
    supervisor.kill('SIGKILL');
    await eventually('the server to die', () => !isAlive(pid), 5000);
  });
});
