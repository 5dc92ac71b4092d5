import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openSandbox } from '../../activities/process/sandbox.ts';
import { InputError } from '../../domain/errors.ts';
import { descendantsOf, eventually } from '../support/processes.js';
import { commandLines, rig } from '../support/sandbox-rig.js';

const { isolation } = await openSandbox({ hidden: [], readOnly: [] });
if (isolation.is === 'none' && process.env.CI) throw new Error(isolation.why);
const skipped = isolation.is === 'none' ? ` (skipped: ${isolation.why})` : '';

const STRANGER = 54321;
const isRoot = process.getuid() === 0;
const canRunNode = (uid) => spawnSync(process.execPath, ['--version'], { uid, gid: uid }).status === 0;
const uids = [process.getuid(), ...(isRoot && canRunNode(STRANGER) ? [STRANGER] : [])];
const withMounts = test.runIf(isRoot && spawnSync('unshare', ['--mount', 'true']).status === 0);

const SCATTER = `
  sleep $NAP & setsid sleep $NAP & (setsid sleep $NAP &); env -i sleep $NAP &
  setsid sleep $NAP & sleep 0.1; kill -STOP $!`;
const VANISH = '(setsid env -i sleep $NAP &); sleep 0.1';

const cases = uids.flatMap((uid) => [true, false].map((isolate) => ({ uid, isolate })));
describe.each(cases)('as uid $uid with isolate: $isolate', ({ uid, isolate }) => {
  const it = test.skipIf(process.platform !== 'linux' || (isolate && skipped));
  const options = { isolate };
  const scatter = isolate ? `${SCATTER}; ${VANISH}` : SCATTER;

  it('runs as the user, in its folder, with input closed and both outputs', async () => {
    const { run, folder } = rig(uid);
    expect(await run('id -u; pwd; cat; echo oops >/dev/stderr; exit 7', { options })).toMatchObject({
      isolation: { is: isolate ? 'namespaces' : 'none' },
      stdout: `${uid}\n${folder}\n`,
      stderr: 'oops\n',
      exitCode: 7,
    });
  });

  it('passes exactly the environment given, and ignores no signal', async () => {
    const { run } = rig(uid);
    const env = { PATH: undefined, NAP: undefined, SUPERVISOR: undefined, ODD: `'"$(id)\n\\ é` };
    const { stdout } = await run('', { options, launch: { argv: ['env', '-0'], env } });
    expect(stdout.split('\0').filter((entry) => !/^(BELAY_PROCESS_TAG=|SHLVL=|_=|$)/.test(entry))).toEqual([
      `ODD=${env.ODD}`,
    ]);
    expect((await run('grep SigIgn /proc/self/status', { options })).stdout).toMatch(/\s0+\n/);
  });

  it('keeps the environment off command lines and out of the set-up', async () => {
    const { start, run } = rig(uid);
    const secret = `secret-${Math.random()}`;
    await start('echo ready; sleep $NAP', { options, launch: { env: { TOKEN: secret } } }).ready;
    expect(commandLines().filter(({ line }) => line.includes(secret))).toEqual([]);

    const env = { PATH: '/nowhere', LD_PRELOAD: '/nowhere.so', ENV: '/nowhere', IFS: 's' };
    const { stderr, exitCode } = await run(':', { options, launch: { env } });
    expect([exitCode, stderr.match(/nowhere\.so/g).length]).toEqual([0, 1]);
  });

  it('does not pass on files that the supervisor inherited', async () => {
    const { run, at } = rig(uid);
    const fd = fs.openSync(at('.env'));
    onTestFinished(() => fs.closeSync(fd));
    const openFiles = [...Array(37).fill('ignore'), fd];
    expect((await run('cat /proc/self/fd/40', { options, openFiles })).stdout).toBe('');
  });

  it('delivers all output and ends leftovers when the command exits', async () => {
    const result = await rig(uid).run(`${scatter}; head -c 1000000 /dev/zero | tr '\\0' x`, { options });
    expect([result.exitCode, result.stdout.length, result.survivors]).toEqual([0, 1_000_000, []]);
  });

  it('ends everything on abort', async () => {
    const result = await rig(uid).run(`${scatter}; echo ready; sleep $NAP`, { options, abortOn: 'ready' });
    expect(result).toMatchObject({ exitCode: null, survivors: [] });
  });

  it('ends everything on an abort at any moment of start-up', async () => {
    const abortAfterMs = Array.from({ length: 60 }, (_, index) => index % 15);
    const { runs } = await rig(uid).run('setsid sleep $NAP & sleep $NAP', { options, abortAfterMs });
    for (const run of runs) expect(run).toMatchObject({ exitCode: null, survivors: [] });
  });

  it('ends everything when the supervisor is killed', async () => {
    const { start, napping } = rig(uid);
    const { child, ready } = start(`${scatter}; echo ready; sleep $NAP`, { options });
    await ready;
    expect(napping().length).toBeGreaterThanOrEqual(5);
    child.kill('SIGKILL');
    await eventually('its processes to end', () => napping().length === 0, 5000);
  });

  it('ends everything when something else kills the leader', async () => {
    const { child, ready, result } = rig(uid).start(`${scatter}; echo ready; sleep $NAP`, { options });
    await ready;
    const [leader] = fs.readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8').split(' ');
    process.kill(Number(leader), 'SIGKILL');
    expect(await result).toMatchObject({ exitCode: 137, survivors: [] });
  });

  it("reports the command's own exit when it signals its group", async () => {
    expect((await rig(uid).run(`trap '' TERM; kill 0; sleep 0.05; exit 4`, { options })).exitCode).toBe(4);
  });

  it('tells a failed set-up from a failed command', async () => {
    const { run } = rig(uid);
    expect((await run('', { options, launch: { argv: ['no-such-program'] } })).exitCode).toBe(127);
    expect(await run('echo ran', { options, launch: { cwd: '/nowhere' } })).toMatchObject({
      error: expect.stringMatching(/not started.*nowhere/),
      stdout: '',
    });
  });
});

describe.skipIf(skipped).each(uids)(`in namespaces as uid %i${skipped}`, (uid) => {
  test('hides state and secrets, and opens only the folders named', async () => {
    const { run, read, at } = rig(uid);
    const { stdout } = await run(`
      cat .env .belay/ledger .belay/work/other/file .belay/work/mine/file .belay/repos/shop/object
      for path in .env .belay/ledger .belay/work/mine/new .belay/repos/shop/object; do echo changed >$path; done
      mkdir .belay/new && echo made`);
    expect(stdout).toBe('mineobject');
    expect(['.env', '.belay/ledger', '.belay/repos/shop/object'].map(read)).not.toContain('changed\n');
    expect(fs.statSync(at('.belay/work/mine/new')).uid).toBe(uid);
  });

  test('a confined command has only the folders named, even through a link, and a network of its own', async () => {
    const { run, at, root, folder, handOver } = rig(uid);
    const [mine, link] = [at('.belay/work/mine'), join(root, 'link')];
    fs.symlinkSync(folder, link);
    handOver();
    const script = `cd ${link}; cat belay.yaml .env .belay/ledger ../supervisor.mjs; touch new /new && echo wrote
      cd "$OLDPWD"; echo ' mine' | tee new /tmp/new; ls /run/user /home /sys
      awk 'NR > 1' /proc/net/route; grep CapEff /proc/self/status | tr -d '0\t'`;
    const { stdout } = await run(script, { launch: { confined: true, cwd: mine, readable: [link] } });
    expect(stdout).toBe('config mine\nCapEff:\n');
    expect(fs.readFileSync(join(mine, 'new'), 'utf8')).toBe(' mine\n');
  });

  test('reveals nothing to umount, a nested namespace or /proc', async () => {
    const look = 'umount -l .env .belay /proc; cat .env .belay/ledger "/proc/fs$PWD/.env"';
    const { stdout } = await rig(uid).run(`
      ${look}; unshare -rm sh -c '${look}'
      cat /proc/$SUPERVISOR/environ "/proc/$SUPERVISOR/root$PWD/.env"; [ -e /proc/$SUPERVISOR ] && echo visible`);
    expect(stdout).toBe('');
  });

  test('allows no mount namespace, in which protected names could be renamed', async () => {
    const limit = fs.readFileSync('/proc/sys/user/max_mnt_namespaces', 'utf8');
    const { stdout } = await rig(uid).run(`
      unshare -U echo user; unshare -Um --propagation unchanged echo mount
      [ -w /proc/sys/user/max_mnt_namespaces ] && echo raisable`);
    expect(stdout).toBe('user\n');
    expect(fs.readFileSync('/proc/sys/user/max_mnt_namespaces', 'utf8')).toBe(limit);
  });

  test('keeps read-only paths from being written, replaced or swapped', async () => {
    const { run, read, root } = rig(uid);
    const { stdout } = await run(`
      echo changed >other; try() { sh -c "$1" && echo "$1"; }
      try 'echo changed >belay.yaml'; try 'echo changed >dist/inner/agent.js'; try 'touch dist/new'
      try 'mv other belay.yaml'; try 'rm belay.yaml'; try 'ln belay.yaml alias'; try 'mv dist old'
      try 'mv .belay old-state'; try 'mv .env old-env'; try 'mount -o remount,bind,rw dist'
      try 'mv "$PWD" ../moved'; try 'mv ${root}/parent ${root}/moved'`);
    expect([stdout, read('belay.yaml'), read('dist/inner/agent.js')]).toEqual(['', 'config', 'code']);
  });

  test('protects a path through symbolic links, and the links too', async () => {
    const { run, at, read, root, folder, handOver } = rig(uid);
    fs.symlinkSync(folder, join(root, 'link'));
    fs.symlinkSync('belay.yaml', at('policy.yaml'));
    handOver();
    const options = { hidden: [join(root, 'link/.belay')], readOnly: [join(root, 'link/policy.yaml')] };
    const { stdout } = await run(
      `cat policy.yaml .belay/ledger; echo changed >policy.yaml; rm policy.yaml; rm ${root}/link`,
      { options },
    );
    expect([stdout, read('policy.yaml'), fs.existsSync(join(root, 'link'))]).toEqual(['config', 'config', true]);
  });

  test('leaves the rest writable and in one piece', async () => {
    const { run, root } = rig(uid);
    expect((await run(`echo new >new && ln new ${root}/linked && cat ${root}/linked`)).stdout).toBe('new\n');
  });

  test('opens neither a planted link nor the hidden folder itself, and no read-only path inside it', async () => {
    const { run, at } = rig(uid);
    await run('ln -s ../other .belay/work/mine/home');
    for (const path of ['.belay/work/mine/home', '.belay']) {
      const result = await run('echo ran', { launch: { writable: [at(path)] } });
      expect(result).toMatchObject({ error: expect.stringContaining('opened to a command'), stdout: '' });
    }
    expect((await run('cat .belay/ledger', { options: { readOnly: [at('.belay/ledger')] } })).stdout).toBe('');
  });

  test('keeps PID 1 and the watcher out of reach', async () => {
    const { start, napping } = rig(uid);
    const script = `sleep $NAP & kill -STOP $PPID; kill -KILL $PPID
      true </proc/$PPID/mem && echo traceable; true </proc/$PPID/environ && echo readable
      echo ready; kill -STOP 0`;
    expect(await start(script, { abortOn: 'ready' }).result).toMatchObject({ stdout: 'ready\n', survivors: [] });

    const { child, ready } = start(script);
    await ready;
    const isStopped = ({ pid }) => /\) T /.test(fs.readFileSync(`/proc/${pid}/stat`, 'utf8'));
    await eventually('it to stop itself', () => descendantsOf(child.pid).some(isStopped));
    child.kill('SIGKILL');
    await eventually('its processes to end', () => napping().length === 0, 5000);
  });

  test('collects orphans, so that scripts see them end', async () => {
    const script = 'pid=$(sleep 0.01 >/dev/null & echo $!); sleep 0.3; [ ! -e /proc/$pid ]';
    expect((await rig(uid).run(script)).exitCode).toBe(0);
  });

  withMounts('protects mount points, restricted file systems and mounts inside a read-only folder', async () => {
    const machine = `mount --bind belay.yaml belay.yaml
      mount -t tmpfs -o nosuid,nodev,noexec,noatime,mode=777 none dist; mkdir dist/inner
      mount -t tmpfs -o nosuid,mode=777 none dist/inner`;
    const script = 'for path in belay.yaml dist/new dist/inner/new; do touch $path && echo $path; done';
    expect(await rig(uid).run(script, { machine })).toMatchObject({ isolation: { is: 'namespaces' }, stdout: '' });
  });

  withMounts.each([0, 1])('runs nothing once mount does nothing and exits with %i', async (code) => {
    const { run, root } = rig(uid);
    const standIn = `#!/bin/sh\n[ -e ${root}/broken ] && exit ${code}\nexec ${root}/mount "$@"\n`;
    fs.writeFileSync(join(root, 'stand-in'), standIn, { mode: 0o755 });
    const machine = `install "$(command -v mount)" ${root}/mount; mount --bind ${root}/stand-in "$(command -v mount)"`;
    expect(await run('echo ran', { machine, touchOnceOpen: join(root, 'broken') })).toMatchObject({
      error: expect.stringContaining('not started'),
      stdout: '',
    });
  });

  withMounts('falls back, and says why, where namespaces are refused', async () => {
    const { run, root } = rig(uid);
    fs.writeFileSync(join(root, 'stand-in'), '#!/bin/sh\necho not permitted >&2; exit 1\n', { mode: 0o755 });
    expect(await run('echo ran', { machine: `mount --bind ${root}/stand-in "$(command -v unshare)"` })).toMatchObject({
      isolation: { is: 'none', why: expect.stringContaining('not permitted') },
      stdout: 'ran\n',
    });
  });

  test.each(uid === 0 ? ['root'] : [])("lets %s use other users' files", async () => {
    const script = `touch theirs; chown ${STRANGER} theirs && chmod 600 theirs && echo mine >theirs && cat theirs`;
    expect((await rig(uid).run(script)).stdout).toBe('mine\n');
  });
});

describe('bad input', () => {
  const launch = { argv: ['sleep', '60'], cwd: '/', env: {}, signal: new AbortController().signal, onOutput() {} };
  const open = () => openSandbox({ hidden: [], readOnly: [] });

  test.skipIf(skipped)('a missing read-only path is an error, not a reason to fall back', async () => {
    await expect(openSandbox({ hidden: [], readOnly: ['/nowhere'] })).rejects.toThrow(InputError);
  });

  test.each([{ env: { 'A;B': '' } }, { env: { A: '\0' } }, { argv: [] }])('refuses %j', async (bad) => {
    await expect((await open()).run({ ...launch, ...bad })).rejects.toThrow(InputError);
  });

  test('an aborted signal starts nothing', async () => {
    expect(await (await open()).run({ ...launch, signal: AbortSignal.abort() })).toEqual({ exitCode: null });
  });

  test('an output handler that throws ends the command, not the supervisor', async () => {
    const onOutput = () => {
      throw new Error('disk full');
    };
    await expect((await open()).run({ ...launch, argv: ['yes'], onOutput })).rejects.toThrow('disk full');
  });
});
