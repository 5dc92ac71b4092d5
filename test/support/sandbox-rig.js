import { execFileSync, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { buildSync } from 'esbuild';
import { onTestFinished } from 'vitest';
import { forceKill } from '../../activities/process/processes.ts';

const entryPoints = [join(import.meta.dirname, 'sandbox-supervisor.js')];
const [supervisor] = buildSync({
  entryPoints,
  bundle: true,
  platform: 'node',
  format: 'esm',
  write: false,
}).outputFiles;

const FILES = {
  '.belay/ledger': 'top-secret',
  '.belay/work/mine/file': 'mine',
  '.belay/work/other/file': 'top-secret',
  '.belay/repos/shop/object': 'object',
  '.env': 'top-secret',
  'belay.yaml': 'config',
  'dist/inner/agent.js': 'code',
};

export function commandLines() {
  return fs.readdirSync('/proc').flatMap((pid) => {
    try {
      return /^\d+$/.test(pid) ? { pid: Number(pid), line: fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8') } : [];
    } catch {
      return [];
    }
  });
}

/** A config folder with an awkward name, and a way to run shell in its sandbox as `uid`. */
export function rig(uid = process.getuid()) {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'belay-sandbox-')));
  const folder = join(root, `parent/it's a #1 \\040 folder`);
  const at = (path) => join(folder, path);
  for (const [path, content] of Object.entries(FILES)) {
    fs.mkdirSync(dirname(at(path)), { recursive: true });
    fs.writeFileSync(at(path), content);
  }
  fs.writeFileSync(join(root, 'supervisor.mjs'), supervisor.text);
  const isOther = uid !== process.getuid();
  const handOver = () => isOther && execFileSync('chown', ['-hR', `${uid}:${uid}`, root]);
  handOver();

  // How long `sleep $NAP` sleeps is unique to this test, which marks the processes that it started.
  const marker = `120.${randomInt(1e12, 1e13)}`;
  const napping = () => commandLines().filter(({ line }) => line.includes(marker));
  onTestFinished(() => {
    for (const { pid } of napping()) forceKill(pid);
    fs.rmSync(root, { recursive: true, force: true });
  });

  /** `machine` is shell, run as root, that rearranges mounts which only this supervisor sees. */
  function start(script, { options, launch, machine, openFiles = [], ...rest } = {}) {
    const [program, ...args] = [
      ...(machine ? ['unshare', '--mount', 'sh', '-ec', `${machine}\nexec "$@"`, 'sh'] : []),
      ...(isOther ? ['setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups'] : []),
      ...[process.execPath, join(root, 'supervisor.mjs')],
    ];
    const env = { PATH: process.env.PATH, SUPERVISOR_TOKEN: 'top-secret' };
    const child = spawn(program, args, { cwd: folder, env, stdio: ['pipe', 'pipe', 'inherit', ...openFiles] });
    onTestFinished(() => child.kill('SIGKILL'));
    child.stdin.end(
      JSON.stringify({
        options: { hidden: [at('.belay'), at('.env')], readOnly: [at('belay.yaml'), at('dist')], ...options },
        launch: {
          argv: ['/bin/sh', '-c', script],
          cwd: folder,
          writable: [at('.belay/work/mine')],
          readable: [at('.belay/repos/shop')],
          ...launch,
          env: { PATH: '/usr/bin:/bin', NAP: marker, SUPERVISOR: String(child.pid), ...launch?.env },
        },
        marker,
        ...rest,
      }),
    );
    const lines = createInterface({ input: child.stdout });
    const said = (key) =>
      new Promise((resolve) => {
        lines.on('line', (line) => key in JSON.parse(line) && resolve(JSON.parse(line))).on('close', resolve);
      });
    return { child, ready: said('ready'), result: said('runs') };
  }

  const read = (path) => fs.readFileSync(at(path), 'utf8');
  return { root, folder, at, read, handOver, napping, start, run: (...args) => start(...args).result };
}
