import { InputError, messageOf } from '../../domain/errors.ts';
import type { Protection } from './file-view.ts';
import type { Exit, Launch } from './launch.ts';
import { runInNamespaces } from './namespaces.ts';
import { runInProcessGroup } from './process-group.ts';

export type { Exit, Launch };

export interface Sandbox {
  isolation: { is: 'namespaces' } | { is: 'none'; why: string };
  /** Resolves once every process it started is gone. Throws, with the command not run, if set-up fails. */
  run(launch: Launch): Promise<Exit>;
}

const PROBE_TIMEOUT_MS = 10_000;

/** Decides once what this machine allows. A sandbox that has namespaces never falls back later. */
export async function openSandbox(options: Protection & { isolate?: boolean }): Promise<Sandbox> {
  const why = options.isolate === false ? 'Isolation is turned off.' : await whyNoNamespaces(options);
  if (why) return { isolation: { is: 'none', why }, run: (launch) => runInProcessGroup(launch) };
  return { isolation: { is: 'namespaces' }, run: (launch) => runInNamespaces(options, launch) };
}

async function whyNoNamespaces(protection: Protection): Promise<string | undefined> {
  if (process.platform !== 'linux') return 'Only Linux has namespaces.';
  try {
    const { exitCode } = await runInNamespaces(protection, {
      argv: ['/bin/sh', '-c', ':'],
      cwd: '/',
      env: {},
      signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
      onOutput() {},
    });
    if (exitCode === 0) return undefined;
    return `A trial command in namespaces ${exitCode === null ? 'did not finish' : `exited with ${exitCode}`}.`;
  } catch (error) {
    // A wrong path is no reason to do without isolation.
    if (error instanceof InputError) throw error;
    return `Namespaces could not be set up. ${messageOf(error)}`;
  }
}
