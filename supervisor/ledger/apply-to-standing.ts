import type { Entry, Event, Merit } from '../../domain/events.ts';
import type { Run } from '../../domain/run.ts';
import {
  answersOf,
  type Decision,
  DRILLS,
  reviewOf,
  type Standing,
  standingOf,
  vigilOf,
} from '../../domain/standing.ts';
import { clip } from '../../domain/text.ts';
import type { WritableState } from './apply.ts';

const KEPT = { moves: 20, drills: 20, answers: 500, routine: 20, hard: 50 };

const runOf = (state: WritableState, event: Event): Run | undefined =>
  'run' in event && event.run ? state.get('run', event.run) : undefined;

/** What an event changes of what a service has earned. */
export function applyToStanding(state: WritableState, { at, event }: Entry): void {
  const run = runOf(state, event);
  const service = 'service' in event ? event.service : run?.service;
  if (!service || service === DRILLS) return;
  const before = standingOf(state, service);
  const change = changeOf(before, event, run, at);
  if (change) state.set('standing', service, { ...before, ...change });
}

const setBack = (setback: string) => ({
  record: 0,
  alone: 0,
  agreed: 0,
  suspendedFrom: undefined,
  setback: clip(setback, 300),
});

function changeOf(before: Standing, event: Event, run: Run | undefined, at: number): Partial<Standing> | undefined {
  switch (event.type) {
    case 'run.closing':
      return event.cause === 'stopped' ? setBack(`the supervisor halted ${event.run}: ${event.reason}`) : undefined;
    case 'trust.lost':
      return setBack(event.why);
    case 'run.ended':
      return earned(before, event.record, run as Run);
    case 'service.evaluated': {
      const { fingerprint, passed, failed, failures } = event;
      return { evals: { fingerprint, passed, failed, failures, at } };
    }
    case 'trust.shaped': {
      const { part, value } = event;
      const wasAfk =
        before.rung === 4 || (before.rung > 1 && before.probation?.served === 0 && before.probation.wasAfk);
      const hasChanged = (before.shape[part] ?? value) !== value;
      return {
        shape: { ...before.shape, [part]: value },
        probation: hasChanged ? { changed: part, served: 0, wasAfk } : before.probation,
      };
    }
    case 'trust.moved': {
      const { from, to, why } = event;
      const suspendedFrom = to === 1 && before.setback === undefined ? from : undefined;
      return { rung: to, suspendedFrom, moves: [{ at, from, to, why }, ...before.moves].slice(0, KEPT.moves) };
    }
    default:
      return undefined;
  }
}

function earned({ record, alone, agreed, probation }: Standing, merit: Merit, run: Run): Partial<Standing> | undefined {
  if (merit === 'keep') return undefined;
  if (merit === 'reset') return setBack(`${run.id} ended ${run.ended?.status}`);
  if (merit === 'agreed') return { agreed: agreed + 1, setback: undefined };
  return {
    record: record + 1,
    alone: alone + Number(run.level !== 'hitl'),
    setback: undefined,
    probation: probation && { ...probation, served: probation.served + 1 },
  };
}

export function applyToReview(state: WritableState, { at, event }: Entry): void {
  if (event.type === 'run.ended' && event.review) {
    const { service, id, sha, title, level } = runOf(state, event) as Run;
    const review = reviewOf(state, service);
    const isRoutine = event.review === 'routine';
    const reason = clip(event.reason, 500);
    const decision = { run: id, sha, title, status: event.status, reason, at, isRoutine, isOwed: level !== 'afk' };
    const decisions: Decision[] = [...review.decisions.filter(({ run }) => run !== id), decision];
    const alike = decisions.filter((each) => each.isRoutine === isRoutine && !each.dispute);
    // The oldest one that is owed stays, since it says how overdue the review is.
    const dropped = alike.length > KEPT[isRoutine ? 'routine' : 'hard'] && alike[alike[0]?.isOwed ? 1 : 0];
    state.set('review', service, {
      service,
      decisions: decisions.filter((each) => each !== dropped),
      unlisted: review.unlisted + Number(!!dropped),
    });
  }
  if (event.type === 'review.marked') {
    const { service, run, by, comment, mark } = event;
    const review = reviewOf(state, service);
    const decisions = review.decisions.flatMap((each) =>
      each.run !== run ? each : mark === 'disagree' ? { ...each, dispute: { by, comment } } : [],
    );
    state.set('review', service, decisions.length > 0 ? { ...review, decisions } : undefined);
  }
}

export function applyToVigil(state: WritableState, { at, event }: Entry): void {
  const vigil = vigilOf(state);
  const update = (change: Partial<typeof vigil>) => state.set('vigil', 'all', { ...vigil, ...change });
  if ('attention' in event && event.attention)
    state.set('attention', 'all', { answers: [event.attention, ...answersOf(state)].slice(0, KEPT.answers) });
  if (event.type === 'approval.requested') update({ unasked: 0, askedAt: at });
  if (event.type === 'run.ended' && event.status === 'released' && runOf(state, event)?.approvals.length === 0)
    update({ unasked: vigil.unasked + 1, askedAt: vigil.askedAt ?? at });
  if (event.type === 'digest.sent') update({ digests: { ...vigil.digests, [event.cadence]: at } });
  if (event.type === 'drill.held') {
    const { type: _, ...drill } = event;
    update({ drills: [{ ...drill, at }, ...vigil.drills].slice(0, KEPT.drills) });
  }
}
