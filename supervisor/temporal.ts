// The supervisor's two ends of Temporal: the client that starts workflows, and the worker that serves the gate.
import { Context } from '@temporalio/activity';
import { ApplicationFailure, Client, Connection, WorkflowNotFoundError } from '@temporalio/client';
import { type NativeConnection, Worker } from '@temporalio/worker';
import { agentQueue, gateQueueFor, WAKE_SIGNAL, WORKFLOW } from '../domain/names.ts';
import type { GateActivities } from '../domain/protocol.ts';
import type { Gate } from './gate/gate.ts';
import type { Engine } from './sweeps/workflows.ts';

export interface TemporalPlace {
  address: string;
  namespace: string;
  /** What the task queues are named after. */
  queue: string;
  apiKey?: string;
  /** PEM text. */
  tls?: { ca?: string; cert?: string; key?: string };
}

export function connectionOptions({ address, apiKey, tls }: TemporalPlace) {
  const clientCertPair = tls?.cert && tls.key ? { crt: Buffer.from(tls.cert), key: Buffer.from(tls.key) } : undefined;
  return {
    address,
    apiKey,
    tls: tls ? { serverRootCACertificate: tls.ca ? Buffer.from(tls.ca) : undefined, clientCertPair } : false,
  };
}

/** A call to a frozen server would hang for ever. */
const CALL_MS = 5000;
const HEARTBEAT_MS = 2000;

export function temporalEngine(place: TemporalPlace) {
  const { namespace } = place;
  const queue = agentQueue(place.queue);
  const connection = Connection.lazy({
    ...connectionOptions(place),
    channelArgs: { 'grpc.initial_reconnect_backoff_ms': 200, 'grpc.max_reconnect_backoff_ms': 1000 },
  });
  const client = new Client({ connection, namespace });
  const call = async <T>(job: () => Promise<T>) => {
    try {
      return await client.withDeadline(Date.now() + CALL_MS, job);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  };
  return {
    async start(workflowId: string, workflowType = WORKFLOW) {
      const options = {
        workflowId,
        taskQueue: queue,
        workflowIdConflictPolicy: 'USE_EXISTING',
        workflowTaskTimeout: '5 seconds',
      } as const;
      await call(() => client.workflow.start(workflowType, options));
    },
    async wake(workflowId) {
      await call(() => client.workflow.getHandle(workflowId).signal(WAKE_SIGNAL));
    },
    async terminate(workflowId) {
      await call(() => client.workflow.getHandle(workflowId).terminate('its run has ended'));
    },
    async running() {
      const ids: string[] = [];
      await call(async () => {
        for await (const { workflowId } of client.workflow.list({
          query: `TaskQueue = '${queue}' AND ExecutionStatus = 'Running'`,
        }))
          ids.push(workflowId);
      });
      return ids;
    },
  } satisfies Engine;
}

export function gateWorker(
  connection: NativeConnection,
  { namespace, queue }: TemporalPlace,
  gateFor: (workflowId: string) => Gate,
  report: (error: unknown) => void,
): Promise<Worker> {
  async function serve<T>(job: (gate: Gate, workflowId: string) => Promise<T>): Promise<T> {
    const context = Context.current();
    const workflowId = context.info.workflowExecution?.workflowId ?? '';
    const heartbeat = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
    try {
      return await job(gateFor(workflowId), workflowId);
    } catch (error) {
      report(error);
      // An error's text lands in Temporal's history, so the real one stays here.
      throw ApplicationFailure.retryable('The supervisor could not record this.');
    } finally {
      clearInterval(heartbeat);
    }
  }
  const activities: GateActivities = {
    brief: () => serve((gate, workflowId) => gate.brief(workflowId)),
    propose: (proposal) => serve((gate, workflowId) => gate.propose(workflowId, proposal)),
  };
  return Worker.create({
    connection,
    namespace,
    taskQueue: gateQueueFor(agentQueue(queue)),
    activities,
    maxConcurrentActivityTaskExecutions: 2000,
  });
}
