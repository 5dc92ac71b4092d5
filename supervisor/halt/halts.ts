import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, messageOf } from '../../domain/errors.ts';
import type { Run } from '../../domain/run.ts';
import { haltOver, type Notice, type Scope, type State, scopeKey, serviceState } from '../../domain/state.ts';
import type { HaltReport, ResumeReport } from '../../domain/views.ts';
import type { Flights } from '../gate/flights.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Ledger } from '../ledger/ledger.ts';

export interface HaltRequest {
  scope: Scope;
  by: string;
  reason?: string;
  restore?: boolean;
}

const KILL_MS = 1000;

const within = (scope: Scope, run: Run): boolean =>
  'all' in scope ||
  ('service' in scope ? scope.service === run.service : [run.id, run.merge, run.parent].includes(scope.run));

/** The kill switch. It needs neither the agent nor Temporal, and kills before it writes. */
export class Halts {
  /** Halts that hold already but are not on disk yet. */
  private readonly unrecorded = new Set<HaltRequest>();

  /** Settles when the last halt's processes are gone. Tidying up starts commands, which would slow the killing. */
  killing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly ledger: Ledger,
    private readonly flights: Flights,
    private readonly pageDirectly: (notice: Notice) => void,
  ) {}

  holds = (run: Run, state: State): boolean =>
    haltOver(state, run.service) !== undefined || [...this.unrecorded].some(({ scope }) => within(scope, run));

  async halt(request: HaltRequest): Promise<HaltReport> {
    const began = performance.now();
    this.unrecorded.add(request);
    let runs = this.targets(request).map(({ id }) => id);
    const gone = Promise.all(runs.map((id) => this.flights.abort(id)));
    this.killing = Promise.race([gone, sleep(KILL_MS, undefined, { ref: false })]);
    try {
      runs = await this.record(request).catch(() => {
        this.ledger.store.freeReserve();
        return this.record(request);
      });
    } catch (error) {
      const text = `${request.by} halted ${scopeKey(request.scope)}, but the ledger cannot be written: ${messageOf(error)}. Do not restart Belay until it can.`;
      this.pageDirectly({ topic: 'halt', page: true, text });
    }
    await gone;
    return { stoppedInMs: performance.now() - began, recorded: !this.unrecorded.has(request), runs };
  }

  async recordBacklog(): Promise<void> {
    for (const request of this.unrecorded) await this.record(request);
  }

  /** A run that is closing already is cut short only to stop its restore, or to give it one. */
  private targets({ scope, restore = false }: HaltRequest): Run[] {
    return this.ledger.all('run').filter((run) => within(scope, run) && run.closing?.restore !== restore);
  }

  private async record(request: HaltRequest): Promise<string[]> {
    const { scope, by, restore = false } = request;
    const reason = `halted by ${by}${request.reason ? `: ${request.reason}` : ''}`;
    const stopped = await this.ledger.write(async (draft) => {
      if (!this.unrecorded.has(request)) return [];
      const leftBehind = restore ? await this.haltedEarlier(draft, scope) : [];
      const running = this.targets(request);
      const stopped = [...running, ...leftBehind].map(({ id }) => id);
      draft.add({
        type: 'halt.set',
        scope,
        by,
        reason,
        stopped: running.filter(({ closing }) => !closing).map(({ id }) => id),
      });
      for (const run of stopped) draft.add({ type: 'run.closing', run, cause: 'halted', reason, restore });
      if ('run' in scope) {
        for (const wider of this.ledger.all('halt').filter(({ stopped }) => stopped.includes(scope.run)))
          draft.add({ type: 'halt.narrowed', scope: wider.scope, without: scope.run });
      } else {
        const text = `${'all' in scope ? 'Every service is' : `${scope.service} is`} ${reason}.`;
        draft.add({ type: 'message.queued', notice: { topic: 'halt', page: false, text } });
      }
      return stopped;
    });
    this.unrecorded.delete(request);
    return stopped;
  }

  /** Halted runs whose changes are still the last ones made. */
  private async haltedEarlier(draft: Draft, scope: Scope): Promise<Run[]> {
    const ids = this.ledger.all('service').flatMap(({ lastActive }) => lastActive ?? []);
    return (await this.endedHalted(draft, ids)).filter((run) => within(scope, run));
  }

  private async endedHalted(draft: Draft, ids: string[]): Promise<Run[]> {
    const halted = (await this.ledger.history.runsNamed(ids)).filter(({ status }) => status === 'halted');
    const runs = (await Promise.all(halted.map(({ id }) => this.ledger.run(id)))) as Run[];
    for (const run of runs) draft.hold(run);
    return runs;
  }

  /** Lifts the halt, and returns the runs that go on. */
  resume(scope: Scope, by: string): Promise<ResumeReport> {
    return this.ledger.write(async (draft) => {
      const halts = this.ledger.all('halt');
      const lifted = halts.filter((halt) => 'all' in scope || scopeKey(halt.scope) === scopeKey(scope));
      for (const halt of lifted) draft.add({ type: 'halt.lifted', scope: halt.scope, by });
      if ('service' in scope) refuseIfHalted(draft, scope.service);

      // A run that was halted by name stays so until it is resumed by name.
      const ids = 'run' in scope ? [scope.run] : lifted.flatMap(({ stopped }) => stopped);
      const resumed = this.ledger
        .all('run')
        .filter(
          (run) =>
            !run.closing && within(scope, run) && haltOver(this.ledger, run.service) && !haltOver(draft, run.service),
        )
        .map(({ id }) => id);
      for (const id of new Set(ids)) {
        const [run] = await this.endedHalted(draft, [id]);
        const obstacle = run ? await this.obstacle(draft, run, scope) : 'it is not halted';
        if (obstacle && 'run' in scope) throw new InputError(`${id} cannot be resumed: ${obstacle}.`);
        if (!run || obstacle) continue;
        draft.add({ type: 'run.resumed', run: run.id, by });
        resumed.push(run.id);
      }
      const latest = this.ledger
        .all('service')
        .flatMap(({ latest }) => (latest && !resumed.includes(latest) ? latest : []));
      const stillHalted: string[] = [];
      for (const run of await this.endedHalted(draft, latest))
        if (within(scope, run) && !(await this.obstacle(draft, run, scope))) stillHalted.push(run.id);
      const alsoLifted = lifted.flatMap((halt) =>
        'all' in scope && 'service' in halt.scope ? { service: halt.scope.service, reason: halt.reason } : [],
      );
      return { runs: resumed, stillHalted, alsoLifted };
    });
  }

  private async obstacle(draft: Draft, run: Run, scope: Scope): Promise<string | undefined> {
    if ('run' in scope) refuseIfHalted(draft, run.service);
    if (haltOver(draft, run.service)) return 'its service is halted';
    if (run.trigger === 'rollback') return 'it is a rollback, so run `belay rollback` again';
    if (run.parent) return `it works for ${run.parent}, so resume or retry that`;
    const successor = draft.get('board', run.board ?? '')?.run ?? run.id;
    if (successor !== run.id) return `${successor} has taken over its branch`;
    const { lastActive } = serviceState(draft, run.service);
    const [last] =
      lastActive === undefined || lastActive === run.id ? [] : await this.ledger.history.runs({ id: lastActive });
    const overtaken =
      last && (run.actions.some(({ effect }) => effect === 'change') || Date.parse(last.startedAt) >= run.admittedAt);
    return overtaken ? `${last.id} has deployed since, so use \`belay retry ${run.id}\`` : undefined;
  }
}

export function refuseIfHalted(state: State, service: string): void {
  const halt = haltOver(state, service);
  if (!halt) return;
  const flag = 'all' in halt.scope ? '--all' : `--service ${service.replace(/[()]/g, '')}`;
  throw new InputError(`${service} is ${halt.reason}. Run \`belay resume ${flag}\` first.`);
}
