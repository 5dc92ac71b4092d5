import { messageOf } from '../../domain/errors.ts';
import { fleetOf } from '../../domain/fleet.ts';
import {
  type Briefing,
  type Observation,
  Proposal,
  type Reply,
  type Stop,
  type Update,
} from '../../domain/protocol.ts';
import type { Run } from '../../domain/run.ts';
import { actionKey, childrenOf, isOrphan, type State } from '../../domain/state.ts';
import { Draft } from '../ledger/draft.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { check, close, isStillPermitted, type Verdict } from './checks.ts';
import type { Flights } from './flights.ts';
import type { Terms } from './kind.ts';
import type { Performer } from './performer.ts';

export const workflowIdOf = (ledger: Ledger, run: Run): string => `${ledger.installation}/${run.id}/${run.generation}`;

const STOPPED: Stop = { is: 'stop', why: 'the run was stopped' };
const runIdIn = (workflowId: string): string => workflowId.split('/')[1] ?? '';
const nextStep = (run: Run): number => run.actions.filter(({ step }) => step !== undefined).length;
const unfinished = (run: Run) =>
  run.actions.find(({ step, effect, finding }) => (step !== undefined || effect === 'think') && !finding);
/** The agent gets the gist. The evidence stays in the ledger. */
const gist = ({ ok, result, summary, thought }: Observation): Observation => ({
  ok,
  result,
  summary,
  ...(thought && { thought }),
});

/** The only way from an agent to the world. It trusts nothing that arrives but the caller's workflow id. */
export class Gate {
  constructor(
    private readonly ledger: Ledger,
    private readonly terms: Terms,
    private readonly flights: Flights,
    private readonly performer: Performer,
    private readonly isHalted: (run: Run, state: State) => boolean,
  ) {}

  brief(workflowId: string): Promise<Briefing | Stop> {
    return this.inTurn(workflowId, async () => {
      const run = this.liveRun(workflowId, this.ledger);
      if ('is' in run) return run;
      const kind = this.terms.kindOf(run);
      const history = run.actions.flatMap(({ action, finding }) =>
        finding ? [{ action, observation: gist(finding) }] : [],
      );
      const task = kind.task(kind.facts(run, this.ledger));
      return { is: 'go', ...this.updateFor(run.id), task, history, step: nextStep(run) };
    });
  }

  propose(workflowId: string, proposal: unknown): Promise<Reply> {
    return this.inTurn(workflowId, async (signal) => {
      let verdict = await this.decide(workflowId, proposal);
      while (verdict.is === 'screening') {
        await this.performer.perform(runIdIn(workflowId), verdict.id, signal);
        verdict = signal.aborted ? STOPPED : await this.decide(workflowId, proposal);
      }
      if (verdict.is === 'done') return { ...verdict, ...this.updateFor(runIdIn(workflowId)) };
      if (verdict.is !== 'started') return verdict;
      const finding = await this.performer.perform(runIdIn(workflowId), verdict.id, signal);
      return signal.aborted
        ? STOPPED
        : { is: 'done', observation: gist(finding), ...this.updateFor(runIdIn(workflowId)) };
    });
  }

  private updateFor(id: string): Update {
    const { ledger } = this;
    const run = ledger.get('run', id);
    const kind = run && this.terms.kindOf(run);
    if (!run || !kind?.restates) return {};
    const children = childrenOf(ledger, run).map((child) => workflowIdOf(ledger, child));
    return { task: kind.task(kind.facts(run, ledger)), children };
  }

  /** The queued runs that would not be told to wait again, if each in turn asked now. Nothing is recorded. */
  freeToGo(runs: Run[]): Run[] {
    const draft = new Draft(this.ledger, this.ledger.now(), 0);
    return runs.filter((run) => {
      const { action, for: what } = run.waiting ?? {};
      if (!action || (what === 'slot' && fleetOf(draft).working.length >= this.terms.concurrency)) return false;
      try {
        const { is } = check(this.terms, draft, run, { step: nextStep(run), action, claims: [] });
        return is !== 'wait' || draft.get('run', run.id)?.waiting?.why !== run.waiting?.why;
      } catch {
        // Asking for real will turn that into a refusal.
        return true;
      }
    });
  }

  /** The halt check, every other check and "started" are one transaction. */
  private async decide(workflowId: string, proposal: unknown): Promise<Verdict> {
    const transact = (job: (draft: Draft, run: Run) => Verdict) =>
      this.ledger.write((draft) => {
        const run = this.liveRun(workflowId, draft);
        return 'is' in run ? run : job(draft, run);
      });
    let fault: unknown;
    try {
      return await transact((draft, run) => {
        try {
          return this.rule(draft, run, proposal);
        } catch (error) {
          fault = error;
          throw error;
        }
      });
    } catch (error) {
      // A failed write is for Temporal to retry. A failed check is a refusal.
      if (error !== fault) throw error;
      return transact((draft, run) =>
        close(draft, run, 'stopped', `the gate could not check an action: ${messageOf(error)}`),
      );
    }
  }

  private rule(draft: Draft, run: Run, input: unknown): Verdict {
    const { data: proposal } = Proposal.safeParse(input);
    if (!proposal) return close(draft, run, 'stopped', 'the agent sent something that is not a proposal');
    const { step, action, claims } = proposal;

    const earlier = run.actions.find((record) => record.step === step);
    if (earlier?.finding && actionKey(earlier.action) === actionKey(action)) {
      return { is: 'done', observation: gist(earlier.finding) };
    }
    if (step !== nextStep(run)) return close(draft, run, 'stopped', `the agent proposed step ${step} out of order`);

    if (claims.length > 0 && step > run.claimedStep) draft.add({ type: 'agent.claimed', run: run.id, step, claims });
    const verdict = check(this.terms, draft, draft.get('run', run.id) as Run, proposal);
    if (verdict.is === 'started') this.performer.establish(draft, run.id, verdict.id);
    return verdict;
  }

  /** Waits for the run's action under way, and settles one that a crash cut off. */
  private inTurn<T>(workflowId: string, job: (signal: AbortSignal) => Promise<T>): Promise<T | Stop> {
    const caller = this.liveRun(workflowId, this.ledger);
    if ('is' in caller) return Promise.resolve(caller);
    return this.flights.run(caller.id, async (signal) => {
      const run = this.liveRun(workflowId, this.ledger);
      if ('is' in run) return run;
      const cutOff = unfinished(run);
      if (cutOff)
        await this.performer.recover(run.id, cutOff.id, signal, () =>
          isStillPermitted(this.terms, this.ledger, run, cutOff, this.ledger.now()),
        );
      return job(signal);
    });
  }

  private liveRun(workflowId: string, state: State): Run | Stop {
    const run = state.get('run', runIdIn(workflowId));
    if (!run || workflowIdOf(this.ledger, run) !== workflowId)
      return { is: 'stop', why: 'no open run has this workflow' };
    if (run.closing) return { is: 'stop', why: run.closing.reason };
    if (isOrphan(state, run)) return STOPPED;
    return this.isHalted(run, state) ? { is: 'stop', why: 'the run is halted' } : run;
  }
}
