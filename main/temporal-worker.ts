import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { agentQueue } from '../domain/names.ts';
import { pause } from '../domain/waiting.ts';
import { connectionOptions, type TemporalPlace } from '../supervisor/temporal.ts';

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

export async function connectWhenUp(place: TemporalPlace, signal: AbortSignal): Promise<NativeConnection> {
  for (;;) {
    const connection = await NativeConnection.connect(connectionOptions(place)).catch(() => undefined);
    if (connection) return connection;
    await pause(250, signal);
  }
}

export const agentWorker = (
  connection: NativeConnection,
  { namespace, queue }: TemporalPlace,
  codePath: string,
): Promise<Worker> =>
  Worker.create({
    connection,
    namespace,
    taskQueue: agentQueue(queue),
    workflowBundle: { codePath },
    // How long a dead agent's workflows wait before another takes them.
    stickyQueueScheduleToStartTimeout: '2 seconds',
  });
