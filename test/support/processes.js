import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

function read(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

const statOf = (pid) => read(pid, 'stat').split(') ').at(-1).split(' ');

export const isAlive = (pid) => !['', 'Z'].includes(statOf(pid)[0]);

export const residentMegabytes = (pid) => Number(/VmRSS:\s+(\d+)/.exec(read(pid, 'status'))?.[1]) / 1024;

/** Only these may be signalled: they are the processes that we started. */
export function descendantsOf(root) {
  const parents = new Map(
    readdirSync('/proc')
      .filter((name) => /^\d+$/.test(name))
      .map((pid) => [Number(pid), Number(statOf(pid)[1])]),
  );
  const descends = (pid) => parents.get(pid) === root || (parents.has(pid) && descends(parents.get(pid)));
  return [...parents.keys()].filter(descends).map((pid) => ({ pid, argv: read(pid, 'cmdline').split('\0') }));
}

export async function eventually(what, look, timeoutMs = 45_000) {
  // Less and less often, since each look takes CPU from what is awaited.
  for (let gap = 10, deadline = Date.now() + timeoutMs; Date.now() < deadline; gap = Math.min(gap * 1.5, 200)) {
    const seen = await look();
    if (seen) return seen;
    await setTimeout(gap);
  }
  throw new Error(`Timed out waiting for ${what}.`);
}
