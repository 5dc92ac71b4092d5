import type { NativeConnection } from '@temporalio/worker';
import type { Gate } from '../supervisor/gate/gate.ts';
import { gateWorker, type TemporalPlace, temporalEngine } from '../supervisor/temporal.ts';
import type { Agents, Door } from './play.ts';

const over = async () => ({ is: 'stop', why: 'the scenario is over' }) as const;
const SHUT: Door = { brief: over, propose: over };

/** Every simulation's workflows, on one task queue of a real Temporal. */
export async function temporalAgents(connection: NativeConnection, place: TemporalPlace): Promise<Agents> {
  const doors = new Map<string, Door>();
  const doorFor = (workflowId: string) => (doors.get(workflowId.split('/')[0] ?? '') ?? SHUT) as Gate;
  void (await gateWorker(connection, place, doorFor, () => {})).run();
  const engine = temporalEngine(place);
  return {
    admit(installation, door) {
      doors.set(installation, door);
      return () => doors.delete(installation);
    },
    engine(rogue) {
      // Listing workflows is slow, and each simulation knows its own.
      const started = new Set<string>();
      return {
        ...engine,
        start: (workflowId) => engine.start(workflowId, rogue).then(() => void started.add(workflowId)),
        terminate: (workflowId) => engine.terminate(workflowId).then(() => void started.delete(workflowId)),
        running: async () => [...started],
      };
    },
  };
}
