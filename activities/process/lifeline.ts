import { spawn } from 'node:child_process';
import { closeSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '../../domain/errors.ts';
import { maskInherited, type Pipe, takePipe } from './descriptors.ts';
import { type Exit, type Launch, launchScript } from './launch.ts';
import { SYSTEM_PATH } from './programs.ts';

/** A leader shell and its process group, which a watcher kills as soon as the supervisor's end of a pipe closes. */
export interface Group {
  id: number;
  /** Read by the set-up on descriptor 3. */
  input: Writable;
}

/** One way of keeping hold of a command's processes. */
export interface Enclosure {
  /** Shell that ends by becoming `sh -s <&4`, which starts the command. It may write notes to standard error. */
  setUp: string;
  /** An open file that the set-up gets as descriptor 7. */
  attachment?: number;
  /** Shell that the watcher runs before it kills the group. */
  whenOrphaned?: string;
  onSpawn?(group: Group): void;
  onNote?(note: string, group: Group): void;
  /** Makes the leader exit. */
  kill(group: Group): void;
  /** Called after the leader's exit. Resolves when none of the command's processes is left. */
  gone(group: Group): Promise<void>;
}

/** Only a process outside the enclosure, such as a shared ssh connection, can hold the output open for this long. */
const DRAIN_MS = 250;

// The command is in the foreground because a shell makes background jobs ignore SIGINT for good.
// The watcher is dismissed through the group, whose id, unlike its own, cannot have passed to a stranger.
const leaderScript = ({ setUp, whenOrphaned = '' }: Enclosure) => `
  trap : HUP INT TERM
  exec 8<&0 </dev/null
  { trap '' HUP TERM; read -r _ <&8; ${whenOrphaned}
    kill -s KILL 0; } 2>/dev/null 3>&- 4>&- 5>&- 6>&- &
  ( exec 8<&-; ${setUp} )
  code=$?
  trap '' ALRM; kill -s ALRM 0; wait 2>/dev/null
  exit $code`;

/** Runs a command that cannot outlive the supervisor. Throws if set-up failed, and then the command never ran. */
export async function runOnLifeline(launch: Launch, enclosure: Enclosure): Promise<Exit> {
  const script = launchScript(launch);
  if (launch.signal.aborted) return { exitCode: null };
  const leader = await spawnLeader(enclosure);
  const { group } = leader;

  let state: 'running' | 'killed' | 'exited' = 'running';
  let failure: { error: unknown } | undefined;
  const kill = () => {
    if (state !== 'running') return;
    state = 'killed';
    enclosure.kill(group);
  };
  const orKill = (callback: () => void) => {
    try {
      if (!failure) callback();
    } catch (error) {
      failure = { error };
      kill();
    }
  };

  const notes: string[] = [];
  createInterface({ input: leader.notes })
    .on('error', () => {})
    .on('line', (note) => {
      notes.push(note);
      if (state === 'running') orKill(() => enclosure.onNote?.(note, group));
    });
  leader.stdout.on('data', (chunk) => orKill(() => launch.onOutput(chunk, 'stdout')));
  leader.stderr.on('data', (chunk) => orKill(() => launch.onOutput(chunk, 'stderr')));
  launch.signal.addEventListener('abort', kill);
  if (launch.signal.aborted) kill();
  else {
    enclosure.onSpawn?.(group);
    leader.script.end(script);
  }

  const exitCode = await leader.exited;
  const wasKilled = (state as string) === 'killed';
  state = 'exited';
  launch.signal.removeEventListener('abort', kill);
  try {
    await enclosure.gone(group);
    await drain([leader.notes, leader.stdout, leader.stderr]);
  } finally {
    for (const stream of leader.streams) stream.destroy();
  }

  if (failure) throw failure.error;
  if (wasKilled) return { exitCode: null };
  if (notes.some((note) => note.startsWith('started '))) return { exitCode };
  const complaints = notes.filter((note) => !/^\w+ \d+$/.test(note));
  throw new Error(`The command was not started: ${complaints.join(' ') || `set-up exited with ${exitCode}`}`);
}

/** Descriptors: 0 the lifeline, 2 notes, 3 input to the set-up, 4 the launch script, 5 and 6 the command's output. */
async function spawnLeader(enclosure: Enclosure) {
  const pipes = [takePipe(), takePipe()];
  const readers = pipes.map((pipe) => pipe && new Socket({ fd: pipe.readFd, readable: true, writable: false }));
  try {
    const child = spawnShell(enclosure, pipes);
    if (child.pid === undefined) throw await new Promise((resolve) => child.once('error', resolve));
    const ends = child.stdio as unknown as [Socket, null, Socket, Socket, Socket, Socket, Socket];
    const [lifeline, , notes, input, launchInput] = ends;
    const [stdout = ends[5], stderr = ends[6]] = readers;
    const streams = [lifeline, notes, input, launchInput, stdout, stderr];
    // A reader that has gone shows in how the leader exits.
    for (const stream of streams) stream.on('error', () => {});
    const exited = new Promise<number>((resolve) => {
      child.once('exit', (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? 'SIGKILL']));
    });
    return { group: { id: child.pid, input }, script: launchInput, notes, stdout, stderr, streams, exited };
  } catch (error) {
    for (const reader of readers) reader?.destroy();
    throw new Error(`The command was not started: ${messageOf(error)}`, { cause: error });
  }
}

function spawnShell(enclosure: Enclosure, pipes: (Pipe | undefined)[]) {
  const outputs = pipes.map((pipe) => pipe?.writeFd ?? 'pipe');
  try {
    return spawn('/bin/sh', ['-c', leaderScript(enclosure)], {
      cwd: '/',
      env: { PATH: SYSTEM_PATH },
      detached: true,
      stdio: maskInherited(['pipe', 'ignore', 'pipe', 'pipe', 'pipe', ...outputs, enclosure.attachment ?? 'ignore']),
    });
  } finally {
    for (const pipe of pipes) if (pipe) closeSync(pipe.writeFd);
  }
}

function drain(streams: Readable[]): Promise<void> {
  return new Promise((resolve) => {
    // setImmediate lets one more round of reads through, in case a busy event loop made the timer late.
    const deadline = setTimeout(() => setImmediate(resolve), DRAIN_MS);
    const check = () => {
      if (!streams.every((stream) => stream.destroyed)) return;
      clearTimeout(deadline);
      resolve();
    };
    for (const stream of streams) stream.once('close', check);
    check();
  });
}
