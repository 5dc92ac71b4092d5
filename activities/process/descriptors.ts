import { execFileSync } from 'node:child_process';
import { constants, mkdtempSync, openSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readProcessFile } from './processes.ts';
import { SYSTEM_PATH } from './programs.ts';

export interface Pipe {
  readFd: number;
  writeFd: number;
}

const BATCH_SIZE = 32;
const O_CLOEXEC = 0o2000000;
const O_TMPFILE = 0o20000000 | constants.O_DIRECTORY;

const spare: Pipe[] = [];
let inherited: { descriptors: number[]; nothing: number } | undefined;

/**
 * A real pipe, which the caller closes. Node gives children sockets instead, and on Linux a script cannot open
 * those as /dev/stdout or /dev/stderr. Undefined where a socket will do, or where no pipe can be made.
 */
export function takePipe(): Pipe | undefined {
  if (process.platform !== 'linux') return undefined;
  try {
    if (spare.length === 0) makeBatch();
  } catch {
    // A full or read-only temporary folder must not stop a rollback.
  }
  return spare.pop();
}

function makeBatch(): void {
  const folder = mkdtempSync(join(tmpdir(), 'belay-pipes-'));
  try {
    const paths = Array.from({ length: BATCH_SIZE }, (_, index) => join(folder, String(index)));
    execFileSync('mkfifo', paths, { env: { PATH: SYSTEM_PATH }, stdio: 'ignore' });
    for (const path of paths) {
      const readFd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      spare.push({ readFd, writeFd: openSync(path, constants.O_WRONLY) });
    }
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A regular file that never has a name, which puts it out of every command's reach. Linux only. */
export function openNamelessFile(): number {
  const openIn = (folder: string) => openSync(folder, O_TMPFILE | constants.O_RDWR, 0o600);
  try {
    // In memory, so that commands still start on a full disk.
    return openIn('/dev/shm');
  } catch {
    return openIn(tmpdir());
  }
}

/** Whoever started the supervisor may have left it open files. This makes a child see /dev/null in their place. */
export function maskInherited<Slot>(stdio: Slot[]): (Slot | number | 'ignore')[] {
  if (process.platform !== 'linux') return stdio;
  inherited ??= {
    descriptors: readdirSync('/proc/self/fd').map(Number).filter(survivesExec),
    nothing: openSync('/dev/null', 'r'),
  };
  const { descriptors, nothing } = inherited;
  const length = Math.max(stdio.length - 1, ...descriptors) + 1;
  return Array.from({ length }, (_, fd) => stdio[fd] ?? (descriptors.includes(fd) ? nothing : 'ignore'));
}

function survivesExec(fd: number): boolean {
  const flags = /^flags:\s*(\d+)/m.exec(readProcessFile('self', `fdinfo/${fd}`))?.[1];
  return flags !== undefined && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0;
}
