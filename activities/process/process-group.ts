import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Exit, Launch } from './launch.ts';
import { runOnLifeline } from './lifeline.ts';
import { forceKill, groupOf, readProcessFile } from './processes.ts';
import { SYSTEM_PATH } from './programs.ts';

const TAG_NAME = 'BELAY_PROCESS_TAG';
const GIVE_UP_MS = 10_000;
const hasProc = process.platform === 'linux';

/**
 * Best effort without namespaces: ends the command's process group, and whatever still carries its random tag in
 * the environment. A process that sheds both escapes, and nothing is hidden.
 */
export function runInProcessGroup(launch: Launch, onStart?: (pid: number) => void): Promise<Exit> {
  const tag = randomBytes(16).toString('hex');
  return runOnLifeline(
    { ...launch, env: { ...launch.env, [TAG_NAME]: tag } },
    {
      setUp: 'exec /bin/sh -s <&4',
      whenOrphaned: sweepScript(tag),
      onNote(note) {
        const pid = /^started (\d+)$/.exec(note)?.[1];
        if (pid) onStart?.(Number(pid));
      },
      kill: (group) => forceKill(-group.id),
      gone: (group) => sweep(group.id, `${TAG_NAME}=${tag}`),
    },
  );
}

async function sweep(group: number, tagEntry: string): Promise<void> {
  const deadline = Date.now() + GIVE_UP_MS;
  forceKill(-group);
  for (;;) {
    const left = hasProc ? findInProc(group, tagEntry) : await findWithPs(group, tagEntry);
    if (left.length === 0) return;
    if (Date.now() > deadline) throw new Error(`Processes ${left.join(', ')} cannot be killed and still run.`);
    for (const pid of left) forceKill(pid);
    await sleep(1);
  }
}

function findInProc(group: number, tagEntry: string): number[] {
  const isOurs = (pid: number) =>
    groupOf(pid) === group || readProcessFile(pid, 'environ').split('\0').includes(tagEntry);
  return readdirSync('/proc').map(Number).filter(Number.isInteger).filter(isOurs);
}

async function findWithPs(group: number, tagEntry: string): Promise<number[]> {
  const { stdout } = await promisify(execFile)('ps', ['-axEww', '-o', 'pid=,pgid=,state=,command='], {
    env: { PATH: SYSTEM_PATH },
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  return stdout.split('\n').flatMap((line) => {
    const [pid, pgid, state, ...words] = line.trim().split(/\s+/);
    return !state?.startsWith('Z') && (Number(pgid) === group || words.includes(tagEntry)) ? [Number(pid)] : [];
  });
}

/** The same sweep for the watcher, which has only a shell once the supervisor is dead. */
function sweepScript(tag: string): string {
  // The brackets keep the pattern from matching a command line that holds it.
  const pattern = `'${TAG_NAME}[=]${tag}'`;
  const find = hasProc
    ? `grep -las ${pattern} /proc/[0-9]*/environ | cut -d/ -f3`
    : `ps -axEww -o pid=,command= | grep ${pattern} | awk '{ print $1 }'`;
  // The leader would dismiss the watcher on seeing the command die, so it goes first.
  return `kill -s KILL $$
    for _ in 1 2 3 4 5 6 7 8; do pids=$(${find}); [ -n "$pids" ] || break; kill -s KILL $pids; done`;
}
