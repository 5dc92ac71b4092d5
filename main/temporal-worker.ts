import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { pause } from '../domain/waiting.ts';

/** Belay reports Temporal's outages itself, once, and handles its own signals. */
export function installRuntime(): void {
  Runtime.install({
    logger: new DefaultLogger('ERROR', () => {}),
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} },
    },
    shutdownSignals: [],
  });
}

export async function connectWhenUp(address: string, signal: AbortSignal): Promise<NativeConnection> {
  for (;;) {
    const connection = await NativeConnection.connect({ address }).catch(() => undefined);
    if (connection) return connection;
    await pause(250, signal);
  }
}

export const agentWorker = (
  connection: NativeConnection,
  namespace: string,
  taskQueue: string,
  codePath: string,
): Promise<Worker> =>
  Worker.create({
    connection,
    namespace,
    taskQueue,
    workflowBundle: { codePath },
    // How long a dead agent's workflows wait before another takes them.
    stickyQueueScheduleToStartTimeout: '2 seconds',
  });
