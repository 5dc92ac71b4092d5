import { setImmediate } from 'node:timers/promises';
import { messageOf } from '../../domain/errors.ts';
import type { Merge } from '../../domain/fleet.ts';
import type { Action } from '../../domain/protocol.ts';
import type { Run } from '../../domain/run.ts';
import { DRILLS } from '../../domain/standing.ts';
import { childrenOf, type Notice, openRunsOf } from '../../domain/state.ts';
import { short, some } from '../../domain/text.ts';
import { meritOf } from '../../policies/merit.ts';
import { type Flights, SHUTDOWN } from '../gate/flights.ts';
import type { ActionDef, RunKind, Terms } from '../gate/kind.ts';
import { INTERRUPTED, type Performer } from '../gate/performer.ts';
import type { Halts } from '../halt/halts.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { type Report, Sweep } from './sweep.ts';

interface Parts {
  ledger: Ledger;
  terms: Terms;
  flights: Flights;
  performer: Performer;
  halts: Halts;
  pageDirectly(notice: Notice): void;
}

/** A run that is over leaves each environment verified, or a person paged. None of this needs the agent. */
export function sweepEndings(parts: Parts, report: Report): Sweep {
  const { ledger, flights, halts } = parts;
  const underWay = new Set<string>();
  const paged = new Set<string>();

  const sweep = new Sweep(
    'ending runs',
    500,
    async () => {
      await halts.killing;
      // The answer to the halt goes out first.
      await setImmediate();
      await halts.recordBacklog();
      for (const run of ledger.all('run')) {
        if (!run.closing || underWay.has(run.id) || mustFollowAnother(ledger, run)) continue;
        underWay.add(run.id);
        flights
          .run(run.id, (signal) => end(parts, run.id, signal))
          .finally(() => underWay.delete(run.id))
          .then(
            () => sweep.kick(),
            (error) => {
              if (error === SHUTDOWN || paged.has(run.id)) return;
              paged.add(run.id);
              const text = `${run.id} cannot be ended safely: ${messageOf(error)}. Check its environments.`;
              parts.pageDirectly({ topic: 'ended', page: true, text, service: run.service, run: run.id, sha: run.sha });
            },
          );
      }
    },
    report,
  );

  ledger.on('written', (entries) => {
    for (const { event } of entries) {
      if (event.type !== 'run.closing') continue;
      void flights.abort(event.run);
      sweep.kick();
    }
  });
  return sweep;
}

/** A run ends after its workers. A person's rollback starts only when the run that it cut short has let go. */
const mustFollowAnother = (ledger: Ledger, run: Run): boolean =>
  childrenOf(ledger, run).length > 0 ||
  (run.trigger === 'rollback' &&
    openRunsOf(ledger, run.service).some(
      (other) => other.closing && other.admittedAt <= run.admittedAt && other !== run && other.trigger !== 'rollback',
    ));

async function end(parts: Parts, id: string, signal: AbortSignal): Promise<void> {
  const { ledger, terms, performer } = parts;
  const current = () => ledger.get('run', id) as Run;
  const kind = terms.kindOf(current());
  const { closings } = current();

  for (const record of current().actions) {
    const ownRemedy = record.id.startsWith(`${id}/end${closings}-`);
    if (record.finding) continue;
    if (ownRemedy) await performer.recover(id, record.id, signal);
    else await performer.finish(id, record.id, INTERRUPTED);
  }
  for (const action of kind.owed(kind.facts(current(), ledger))) {
    if (signal.aborted) return;
    await remedy(parts, kind, current(), action, signal);
  }
  const earlier = await ledger.history.runs({ service: current().service, sha: current().sha });
  await ledger.write((draft) => {
    if (signal.aborted) return;
    const run = current();
    const { page, ...outcome } = kind.outcome(kind.facts(run, draft));
    const { service, sha } = run;
    const text = `${service} ${run.board ? id : short(sha)} ${outcome.status}: ${outcome.reason}`;
    draft.add({ type: 'run.ended', run: id, ...outcome, ...meritOf(run, outcome, earlier) });
    if (service === DRILLS || run.parent) return;
    const merge = draft.get('merge', run.merge ?? '');
    // A merge is told of once, in sum. Only what must wake someone cannot wait for that.
    if (page || !merge)
      draft.add({
        type: 'message.queued',
        notice: { topic: 'ended', page, text, service, run: id, sha, status: outcome.status },
      });
    if (merge && Object.values(merge.runs).every(Boolean)) {
      draft.add(
        { type: 'merge.ended', id: merge.id },
        { type: 'message.queued', notice: { topic: 'merge', page: false, text: summaryOf(merge), run: id, sha } },
      );
    }
  });
}

function summaryOf({ sha, runs }: Merge): string {
  const statuses = [...new Set(Object.values(runs))].map((status) => {
    const ids = Object.keys(runs).filter((id) => runs[id] === status);
    return `${ids.length} ${status}${status === 'released' ? '' : ` (${some(ids, 10)})`}`;
  });
  return `The merge of ${short(sha)} has ended: ${statuses.join(', ')}.`;
}

/** Each remedy is tried once per closing, because its id is the same on every pass. */
async function remedy({ ledger, performer }: Parts, kind: RunKind, run: Run, action: Action, signal: AbortSignal) {
  const id = `${run.id}/end${run.closings}-${[action.name, ...Object.values(action.input)].join('-')}`;
  if (run.actions.some((record) => record.id === id)) return;
  const definition = kind.remedies[action.name] as ActionDef;
  await ledger.write((draft) => {
    const title = definition.title(action.input, kind.facts(run, draft));
    draft.add({ type: 'action.started', run: run.id, id, action, title, effect: definition.effect });
    performer.establish(draft, run.id, id);
  });
  await performer.perform(run.id, id, signal);
}
