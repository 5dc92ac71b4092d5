import { readFileSync } from 'node:fs';

/** Sends SIGKILL to a process, or to a group given as a negative id. Callers check afterwards what is left. */
export function forceKill(id: number): void {
  try {
    process.kill(id, 'SIGKILL');
  } catch {
    // Already gone, or another user's.
  }
}

/** Empty when the process is gone or not ours to read. */
export function readProcessFile(pid: number | 'self', name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

/** The process group of a live process on Linux. A zombie is not live. */
export function groupOf(pid: number): number | undefined {
  const stat = readProcessFile(pid, 'stat');
  const [state, , group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return group === undefined || state === 'Z' || state === 'X' ? undefined : Number(group);
}
