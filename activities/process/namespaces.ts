import { closeSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../domain/errors.ts';
import { planConfinement } from './confinement.ts';
import { openNamelessFile } from './descriptors.ts';
import { type Protection, planFileView } from './file-view.ts';
import type { Exit, Launch } from './launch.ts';
import { type Enclosure, runOnLifeline } from './lifeline.ts';
import { planMounts } from './mounts.ts';
import { forceKill, groupOf } from './processes.ts';

/** What root needs to use files and change users. Nothing here can mount, trace or open a file by its handle. */
const KEPT_CAPABILITIES = ['chown', 'dac_override', 'fowner', 'fsetid', 'kill', 'setgid', 'setuid'];

/**
 * Runs a command in new user, PID and mount namespaces. When their PID 1 dies, the kernel kills all the rest.
 *
 *     leader ─┬─ watcher
 *             └─ unshare ── PID 1 ── command
 *
 * The command cannot name the processes outside, and has a session of its own, so it cannot signal their group
 * either. PID 1 is immune to its signals, and keeps the capabilities that it loses, which rules out tracing.
 */
export async function runInNamespaces(protection: Protection, launch: Launch): Promise<Exit> {
  // PID 1 learns its outer id from /proc, and that id must mean the same process to us.
  if (readlinkSync('/proc/self') !== String(process.pid)) throw new Error('/proc belongs to another PID namespace.');
  const { confined = false } = launch;
  const mounts = confined ? planConfinement(protection, launch) : planMounts(planFileView(protection, launch));
  // mount does not read a table from a pipe.
  const table = openNamelessFile();
  try {
    writeFileSync(table, mounts.table);
    return await runOnLifeline(launch, namespaces(initScript(mounts.script, confined), table, confined));
  } finally {
    closeSync(table);
  }
}

function namespaces(script: string, attachment: number, confined: boolean): Enclosure {
  let init: number | undefined;
  return {
    attachment,
    setUp: `exec unshare --user --keep-caps --mount --propagation ${confined ? 'private --net --ipc' : 'slave'} --pid --fork /bin/sh -s <&3`,
    onSpawn: (group) => group.input.write('read -r pid _ </proc/self/stat; echo "init $pid" >&2\n'),
    onNote(note, group) {
      const pid = /^init (\d+)$/.exec(note)?.[1];
      if (!pid || init) return;
      init = Number(pid);
      mapIds(init);
      group.input.end(script);
    },
    kill(group) {
      // Killing only PID 1 lets each parent collect its child, so the leader's exit shows that all is gone.
      // Before PID 1 is known it has no script, and leaves when its input ends.
      if (!init) group.input.end();
      else if (groupOf(init) === group.id) forceKill(init);
    },
    // PID 1 is still there only if something outside killed its parents. It turns zombie after all the others.
    async gone(group) {
      while (init && groupOf(init) === group.id) {
        forceKill(init);
        await sleep(1);
      }
    },
  };
}

// In a mount namespace of its own, a command could shed our mounts and then rename what they protect.
// The limit that forbids one belongs to the new user namespace, not to the machine.
const initScript = (mounts: string, confined: boolean) => `{
  ${mounts}
  ${confined ? '' : 'echo 0 >/proc/sys/user/max_mnt_namespaces || exit'}
  setsid setpriv --no-new-privs --inh-caps=-all --ambient-caps=-all \\
    --bounding-set=-all${confined ? '' : `,+${KEPT_CAPABILITIES.join(',+')}`} /bin/sh -s <&4
  exit
}\n`;

/** Every id stands for itself. Root gets all of them, which only a process outside the namespace can grant. */
function mapIds(pid: number): void {
  try {
    for (const [map, ownId] of [
      ['uid_map', process.geteuid?.()],
      ['gid_map', process.getegid?.()],
    ] as const) {
      if (process.geteuid?.() === 0 && mapEveryId(pid, map)) continue;
      if (map === 'gid_map') writeFileSync(`/proc/${pid}/setgroups`, 'deny');
      writeFileSync(`/proc/${pid}/${map}`, `${ownId} ${ownId} 1`);
    }
  } catch (error) {
    throw new Error(`The command was not started: its user could not be mapped (${messageOf(error)}).`);
  }
}

/** False for a root that may not change users, as in some containers. */
function mapEveryId(pid: number, map: string): boolean {
  const ranges = readFileSync(`/proc/self/${map}`, 'utf8').replace(/^ *(\d+) +\d+ +(\d+)$/gm, '$1 $1 $2');
  try {
    writeFileSync(`/proc/${pid}/${map}`, ranges);
    return true;
  } catch {
    return false;
  }
}
