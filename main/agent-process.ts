import { lastLine } from '../activities/commands/shell.ts';
import type { Sandbox } from '../activities/process/sandbox.ts';
import { messageOf } from '../domain/errors.ts';
import { pause } from '../domain/waiting.ts';
import type { TemporalPlace } from '../supervisor/temporal.ts';
import { built } from './paths.ts';

const RESTART_MS = 250;
const LONGEST_RESTART_MS = 10_000;

/** Keeps an agent process alive until `signal` fires, in the same sandbox as a command. Resolves once it is polling. */
export function keepAgentRunning(
  sandbox: Sandbox,
  { address, namespace, queue }: TemporalPlace,
  signal: AbortSignal,
  report: (line: string) => void,
): Promise<void> {
  return new Promise((ready) => {
    async function supervise(): Promise<void> {
      for (let wait = RESTART_MS; !signal.aborted; wait = Math.min(wait * 2, LONGEST_RESTART_MS)) {
        let errors = '';
        const onOutput = (chunk: Buffer, stream: string) => {
          if (stream === 'stderr') errors = (errors + chunk).slice(-4096);
          else {
            wait = RESTART_MS;
            ready();
          }
        };
        const argv = [process.execPath, built('agent.js'), address, namespace, queue];
        const cause = await sandbox
          .run({ argv, cwd: '/', env: {}, signal, onOutput })
          .then(() => /^\w*Error.*/m.exec(errors)?.[0] ?? lastLine(errors), messageOf);
        if (signal.aborted) return;
        report(`The agent process ended${cause ? ` (${cause})` : ''}. Starting another.`);
        await pause(wait, signal).catch(() => {});
      }
    }
    void supervise();
  });
}
