export interface TemporalServer {
  address: string;
  pid(): number | undefined;
  stop(): Promise<void>;
}

export async function startTemporal(_options: {
  program: string;
  stateDir: string;
  report: (line: string) => void;
}): Promise<TemporalServer> {
  throw new Error('The local Temporal server is not built yet.');
}
