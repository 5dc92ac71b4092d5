export interface Launch {
  argv: string[];
  cwd: string;
  /** The whole environment: nothing is inherited. */
  env: Record<string, string>;
  /** Folders inside a hidden folder that this process may use, at the same path. */
  writable?: string[];
  readable?: string[];
  signal: AbortSignal;
  onOutput(chunk: Buffer, stream: 'stdout' | 'stderr'): void;
}

export interface Sandbox {
  isolation: { is: 'namespaces' } | { is: 'none'; why: string };
  /** Resolves once every process it started is gone. `exitCode` is null when `signal` ended it. */
  run(launch: Launch): Promise<{ exitCode: number | null }>;
}

export async function openSandbox(_options: {
  hidden: string[];
  readOnly: string[];
  isolate?: boolean;
}): Promise<Sandbox> {
  throw new Error('The sandbox is not built yet.');
}
