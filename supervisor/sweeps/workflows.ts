import type { Run } from '../../domain/state.ts';
import { workflowIdOf } from '../gate/gate.ts';
import type { Halts } from '../halt/halts.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { type Report, Sweep } from './sweep.ts';

/** What the supervisor asks of Temporal. */
export interface Engine {
  /** Does nothing if that workflow is running already. */
  start(workflowId: string): Promise<void>;
  wake(workflowId: string): Promise<void>;
  terminate(workflowId: string): Promise<void>;
  running(): Promise<string[]>;
}

const RECOUNT_MS = 3000;
const STARTS = new Set(['run.admitted', 'run.resumed', 'halt.lifted']);
const WAKES = new Set(['approval.decided', 'run.glass-broken', 'run.ended', 'service.evaluated']);

/** An open run has a workflow, and an ended one has none. */
export function sweepWorkflows(ledger: Ledger, halts: Halts, engine: Engine, report: Report): Sweep {
  let started = new Set<string>();
  let countedAt = 0;
  const servicesToWake = new Set<string>();

  const sweep = new Sweep(
    'Temporal',
    RECOUNT_MS,
    async () => {
      const recount = Date.now() - countedAt >= RECOUNT_MS;
      if (recount) {
        started = new Set(await engine.running());
        countedAt = Date.now();
      }
      const live = ledger.all('run').filter((run) => !run.closing && !halts.holds(run, ledger));
      const wanted = new Map(live.map((run) => [workflowIdOf(ledger, run), run]));
      const waking = [...servicesToWake];
      servicesToWake.clear();

      const start = async (id: string, run: Run) => {
        if (!started.has(id)) await engine.start(id);
        started.add(id);
        if (waking.includes(run.service)) await engine.wake(id);
      };
      try {
        await Promise.all([...wanted].map(([id, run]) => start(id, run)));
      } catch (error) {
        for (const service of waking) servicesToWake.add(service);
        throw error;
      }
      if (recount) await Promise.all([...started].filter((id) => !wanted.has(id)).map((id) => engine.terminate(id)));
    },
    report,
  );

  ledger.on('written', (entries, after) => {
    for (const { event } of entries) {
      if (WAKES.has(event.type)) {
        const service = 'service' in event ? event.service : after.get('run', 'run' in event ? event.run : '')?.service;
        if (service) servicesToWake.add(service);
      }
      if (STARTS.has(event.type) || WAKES.has(event.type)) sweep.kick();
    }
  });
  return sweep;
}
