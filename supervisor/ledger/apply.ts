import type { Entry, EnvironmentEvent, RunEvent } from '../../domain/events.ts';
import type { Run } from '../../domain/run.ts';
import { takesTurns } from '../../domain/standing.ts';
import {
  type Documents,
  dayOf,
  type EnvironmentState,
  environmentKey,
  environmentState,
  NO_SPEND,
  type ServiceState,
  type State,
  scopeKey,
  serviceState,
  spentToday,
  type TestTally,
  type VerifiedVersion,
} from '../../domain/state.ts';
import { plus, tallyIn } from '../../policies/triage.ts';
import { applyToBoard } from './apply-to-board.ts';
import { applyToFleet } from './apply-to-fleet.ts';
import { add, applyToRun } from './apply-to-run.ts';
import { applyToReview, applyToStanding, applyToVigil } from './apply-to-standing.ts';

export interface WritableState extends State {
  set<Kind extends keyof Documents>(kind: Kind, key: string, document: Documents[Kind] | undefined): void;
}

const VERSIONS_KEPT = 50;

export const isRunEvent = (event: Entry['event']): event is RunEvent =>
  /^(run|agent|action|approval)\./.test(event.type);

/** The one place where events become state. */
export function apply(state: WritableState, entry: Entry): void {
  applyToOwner(state, entry);
  applyToFleet(state, entry);
  applyToBoard(state, entry);
  applyToStanding(state, entry);
  applyToReview(state, entry);
  applyToVigil(state, entry);
}

function applyToOwner(state: WritableState, { seq, at, event }: Entry): void {
  const updateService = (service: string, change: Partial<ServiceState>) =>
    state.set('service', service, { ...serviceState(state, service), ...change });

  if (isRunEvent(event)) {
    const before = state.get('run', event.run);
    const run = applyToRun(before, event, at);
    const service = serviceState(state, run.service);
    const spent = add(add(spentToday(service, at), run.spent), before?.spent ?? NO_SPEND, -1);
    state.set('run', run.id, run);
    updateService(run.service, {
      ...turns(service, run, event),
      unreleased: unreleasedAfter(service, run, event),
      day: { date: dayOf(at), spent },
    });
    return;
  }
  switch (event.type) {
    case 'service.branch-seen': {
      const { source, head } = event;
      const { seen } = serviceState(state, event.service);
      updateService(event.service, { seen: { source, head, first: seen?.source === source ? seen.first : head } });
      break;
    }
    case 'branch.moved':
      state.set('branch', event.source, { head: event.head });
      break;
    case 'service.cleared':
      updateService(event.service, { hold: undefined });
      break;
    case 'service.held':
      updateService(event.service, { hold: { sha: event.sha, reason: event.reason } });
      break;
    case 'halt.set': {
      const { scope, by, reason } = event;
      const stopped = [...(state.get('halt', scopeKey(scope))?.stopped ?? []), ...event.stopped];
      if (!('run' in scope)) state.set('halt', scopeKey(scope), { scope, by, reason, at, stopped });
      break;
    }
    case 'halt.narrowed': {
      const halt = state.get('halt', scopeKey(event.scope));
      state.set(
        'halt',
        scopeKey(event.scope),
        halt && { ...halt, stopped: halt.stopped.filter((id) => id !== event.without) },
      );
      break;
    }
    case 'halt.lifted':
      state.set('halt', scopeKey(event.scope), undefined);
      break;
    case 'token.issued':
      state.set('token', event.hash, { id: event.id, person: event.person, at });
      break;
    case 'token.revoked':
      state.set('token', event.hash, undefined);
      break;
    case 'report.caught-up':
      state.set('cursor', event.follower, { seq: event.seq });
      break;
    case 'message.queued':
      state.set('message', String(seq), { ...event.notice, id: String(seq), at, sentTo: [] });
      break;
    case 'message.sent': {
      const message = event.last ? undefined : state.get('message', event.id);
      state.set('message', event.id, message && { ...message, sentTo: [...message.sentTo, event.to] });
      break;
    }
    default: {
      if (!('environment' in event)) break;
      const before = environmentState(state, event.service, event.environment);
      const after = { ...before, ...environmentChanges(before, event) };
      state.set('environment', environmentKey(event.service, event.environment), after);
      // A person who adopts what is running has settled what the service's dependants were waiting for.
      if (event.type === 'environment.adopted' && event.by && serviceState(state, event.service).open.length === 0)
        updateService(event.service, { unreleased: [] });
    }
  }
}

/** What a run's event changes about its service: which runs are open, and whose turn it is. */
function turns(service: ServiceState, run: Run, event: RunEvent): Partial<ServiceState> {
  const takesTurn = { active: run.id, lastActive: run.id };
  if (event.type === 'run.ended') {
    return {
      open: service.open.filter((id) => id !== run.id),
      active: service.active === run.id ? undefined : service.active,
    };
  }
  if (event.type === 'run.admitted') {
    const latest = run.parent ? service.latest : run.id;
    return { open: [...service.open, run.id], latest, ...(run.trigger === 'rollback' && takesTurn) };
  }
  if (!service.open.includes(run.id)) {
    return { open: [...service.open, run.id], ...(service.lastActive === run.id && takesTurn) };
  }
  const begins =
    (event.type === 'action.started' && event.effect === 'change') ||
    (event.type === 'approval.decided' && event.approved);
  return begins && takesTurns(run.service) && !service.active ? takesTurn : {};
}

function unreleasedAfter({ unreleased = [] }: ServiceState, run: Run, event: RunEvent): number[] {
  // A retry brings no change of its own. Of a long list, only the oldest and the newest can come to matter.
  if (event.type === 'run.admitted' && run.trigger !== 'retry')
    return [...unreleased.toSpliced(1, Math.max(0, unreleased.length - VERSIONS_KEPT)), run.admittedAt];
  return event.type === 'run.ended' && ['released', 'observed'].includes(event.status)
    ? unreleased.filter((at) => at > run.admittedAt)
    : unreleased;
}

function environmentChanges({ verified }: EnvironmentState, event: EnvironmentEvent): Partial<EnvironmentState> {
  const settledOn = (versions: VerifiedVersion[]) => ({
    verified: versions.slice(0, VERSIONS_KEPT),
    running: versions[0]?.sha,
    unverified: undefined,
  });
  const others = (sha: string) => verified.filter((version) => version.sha !== sha);
  switch (event.type) {
    case 'environment.seen':
      return { running: event.running };
    case 'environment.deploying':
      return { unverified: event.sha };
    case 'environment.untouched':
      return { unverified: event.unverified };
    case 'environment.verified':
      return {
        ...settledOn([{ sha: event.sha, tests: event.tests, ran: event.ran }, ...others(event.sha)]),
        scriptsFrom: event.sha,
      };
    case 'environment.tested': {
      const more = (tests: TestTally = {}) =>
        Object.entries(event.tests).map(([name, tally]) => [name, plus(tallyIn(tests, name), tally)]);
      const tested = (version: VerifiedVersion) => ({
        ...version,
        tests: { ...version.tests, ...Object.fromEntries(more(version.tests)) },
      });
      return { verified: verified.map((version) => (version.sha === event.sha ? tested(version) : version)) };
    }
    case 'environment.adopted': {
      const version = verified.find(({ sha }) => sha === event.sha) ?? { sha: event.sha };
      return { ...settledOn([version, ...others(event.sha)]), scriptsFrom: event.scriptsFrom };
    }
    case 'environment.restored': {
      // Versions newer than the one gone back to are no longer somewhere to fall back on.
      const index = verified.findIndex(({ sha }) => sha === event.sha);
      return settledOn(index < 0 ? [{ sha: event.sha }, ...verified] : verified.slice(index));
    }
  }
}
