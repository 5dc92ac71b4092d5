import type { Entry } from '../../domain/events.ts';
import { findingKey, fleetOf, type Merge, strengthOf } from '../../domain/fleet.ts';
import { takesTurns } from '../../domain/standing.ts';
import type { WritableState } from './apply.ts';

/** What an event changes of what runs share. */
export function applyToFleet(state: WritableState, { at, event }: Entry): void {
  if (event.type === 'finding.recorded') {
    const { type: _, ...finding } = event;
    const earlier = state.get('finding', findingKey(event));
    state.set('finding', findingKey(event), { ...finding, at, strength: 1 + (earlier ? strengthOf(earlier, at) : 0) });
  }
  if (event.type === 'finding.withdrawn') state.set('finding', findingKey(event), undefined);
  if (event.type === 'merge.ended') state.set('merge', event.id, undefined);
  if (event.type === 'merge.approved') {
    const { by, expiresAt, stamped } = event;
    updateMerge(state, event.id, ({ approvals }) => ({
      approvals: { ...approvals, [event.joint]: { by, expiresAt, stamped } },
    }));
  }
  const run = 'run' in event && event.run ? state.get('run', event.run) : undefined;
  if (!run || !takesTurns(run.service)) return;

  if (event.type === 'run.admitted' && run.merge && !state.get('merge', run.merge)) {
    state.set('merge', run.merge, { id: run.merge, sha: run.sha, runs: {}, approvals: {} });
  }
  if (event.type === 'run.admitted' || event.type === 'run.ended' || (event.type === 'run.resumed' && event.by)) {
    updateMerge(state, run.merge, ({ runs }) => ({ runs: { ...runs, [run.id]: run.ended?.status ?? null } }));
  }

  const { working, locks } = fleetOf(state);
  const others = working.filter((id) => id !== run.id);
  const isWorking = others.length < working.length;
  if (event.type === 'action.started' && event.isIdle) {
    state.set('fleet', 'all', { working: others, locks });
  } else if (event.type === 'action.started' && event.step !== undefined) {
    const taken = (event.locks ?? []).filter((lock) => locks[lock] !== run.id).map((lock) => [lock, run.id]);
    if (!isWorking || taken.length > 0)
      state.set('fleet', 'all', { working: [...others, run.id], locks: { ...locks, ...Object.fromEntries(taken) } });
  } else if (isWorking && (run.waiting || run.closing)) {
    state.set('fleet', 'all', { working: others, locks });
  } else if (
    (event.type === 'environment.verified' || event.type === 'run.ended') &&
    Object.values(locks).includes(run.id)
  ) {
    state.set('fleet', 'all', {
      working,
      locks: Object.fromEntries(Object.entries(locks).filter(([, holder]) => holder !== run.id)),
    });
  }
}

function updateMerge(state: WritableState, id: string | undefined, change: (merge: Merge) => Partial<Merge>): void {
  const merge = id === undefined ? undefined : state.get('merge', id);
  if (merge) state.set('merge', merge.id, { ...merge, ...change(merge) });
}
