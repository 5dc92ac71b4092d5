import type { Run } from '../../domain/run.ts';
import { serviceState } from '../../domain/state.ts';
import { type Gate, workflowIdOf } from '../gate/gate.ts';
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
const PARENT_MS = 15_000;
/** After these, a queued run may be free to go. */
const FREES =
  /^(run\.(admitted|resumed|queued|closing|ended|glass-broken)|halt\.lifted|approval\.(requested|decided|lapsed)|finding\.withdrawn|environment\.(verified|adopted)|trust\.moved)$/;

/** An open run has a workflow, and an ended one has none. One that waits is woken when asking again is worth it. */
export function sweepWorkflows(ledger: Ledger, halts: Halts, gate: Gate, engine: Engine, report: Report): Sweep {
  let started = new Set<string>();
  let countedAt = 0;
  const answered = new Set<string>();
  let woken = new WeakSet<Run>();
  /** When each worker was first seen. Its parent starts its workflow, and gets some time to. */
  let workers = new Map<string, number>();

  const sweep = new Sweep(
    'Temporal',
    RECOUNT_MS,
    async () => {
      const recount = Date.now() - countedAt >= RECOUNT_MS;
      if (recount) {
        started = new Set(await engine.running());
        countedAt = Date.now();
        woken = new WeakSet();
      }
      const live = ledger.all('run').filter((run) => !run.closing && !halts.holds(run, ledger));
      const wanted = new Map(live.map((run) => [workflowIdOf(ledger, run), run]));
      workers = new Map(
        [...wanted].flatMap(([id, { parent }]) => (parent ? [[id, workers.get(id) ?? Date.now()]] : [])),
      );
      const free = new Set(gate.freeToGo(live));
      const asked = [...answered];
      answered.clear();

      const tend = async ([id, run]: [string, Run]) => {
        if (!started.has(id) && Date.now() - (workers.get(id) ?? 0) >= PARENT_MS) {
          await engine.start(id);
          started.add(id);
        }
        if (asked.includes(run.id) || (free.has(run) && !woken.has(run))) await engine.wake(id);
        if (free.has(run)) woken.add(run);
      };
      try {
        await Promise.all([...wanted].map(tend));
      } catch (error) {
        for (const id of asked) answered.add(id);
        throw error;
      }
      if (recount)
        await Promise.all(
          [...started]
            .filter((id) => id.startsWith(`${ledger.installation}/`) && !wanted.has(id))
            .map((id) => engine.terminate(id)),
        );
    },
    report,
  );

  ledger.on('written', (entries, after) => {
    for (const { event } of entries) {
      if (event.type === 'approval.decided' || event.type === 'approval.lapsed') answered.add(event.run);
      // A level that has risen may make an open question needless.
      if (event.type === 'trust.moved' && event.to > event.from)
        for (const id of serviceState(after, event.service).open) answered.add(id);
      if (FREES.test(event.type)) sweep.kick();
    }
  });
  return sweep;
}
