import { EventEmitter } from 'node:events';
import { lastLine } from '../activities/commands/shell.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import { messageOf } from '../domain/errors.ts';
import { pause } from '../domain/waiting.ts';
import type { TemporalPlace } from '../supervisor/temporal.ts';
import { built } from './paths.ts';
import { variablesOf } from './temporal-place.ts';

const RESTART_MS = 250;
const LONGEST_RESTART_MS = 10_000;

/** The agent, in the same sandbox as a command. */
export class AgentProcess extends EventEmitter<{ ready: [] }> {
  isReady = false;

  /** Starts another whenever it ends, until `signal` fires. */
  async keepAlive(
    sandbox: Sandbox,
    place: TemporalPlace,
    signal: AbortSignal,
    report: (line: string) => void,
  ): Promise<void> {
    const argv = [process.execPath, built('agent.js')];
    for (let wait = RESTART_MS; !signal.aborted; wait = Math.min(wait * 2, LONGEST_RESTART_MS)) {
      let errors = '';
      const onOutput = (chunk: Buffer, stream: string) => {
        if (stream === 'stderr') errors = (errors + chunk).slice(-4096);
        else {
          wait = RESTART_MS;
          this.isReady = true;
          this.emit('ready');
        }
      };
      const cause = await sandbox
        .run({ argv, cwd: '/', env: variablesOf(place), signal, onOutput })
        .then(() => /^\w*Error.*/m.exec(errors)?.[0] ?? lastLine(errors), messageOf);
      this.isReady = false;
      if (!signal.aborted) report(`The agent process ended${cause ? ` (${cause})` : ''}. Starting another.`);
      await pause(wait, signal).catch(() => {});
    }
  }
}
