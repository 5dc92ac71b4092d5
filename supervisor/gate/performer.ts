import type { ActionContext } from '../../domain/context.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Event } from '../../domain/events.ts';
import type { ActionRecord, Finding, Run } from '../../domain/run.ts';
import { clip } from '../../domain/text.ts';
import type { Draft } from '../ledger/draft.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { SHUTDOWN } from './flights.ts';
import { type ActionDef, definitionOf, type Terms } from './kind.ts';

export interface Output {
  /** Appends to the action's log. */
  log(run: string, action: string, text: string): void;
  redact(text: string): string;
}

const MOST_RECOVERIES = 3;
export const INTERRUPTED: Finding = { ok: false, result: 'interrupted', summary: 'stopped before it finished' };
const UNKNOWN: Finding = { ok: false, result: 'unknown', summary: 'cut off by a crash, and what it did is not known' };

/** Carries out actions that the ledger already shows as started, and records what came of them. */
export class Performer {
  constructor(
    private readonly ledger: Ledger,
    private readonly terms: Terms,
    private readonly output: Output,
  ) {}

  perform(run: string, id: string, signal: AbortSignal): Promise<Finding> {
    return this.attempt(run, id, signal, (definition, ...call) => definition.perform(...call));
  }

  /** For an action that a crash cut off: look at the world before doing anything. */
  async recover(run: string, id: string, signal: AbortSignal, mayRedo = () => true): Promise<Finding> {
    await this.ledger.append({ type: 'action.recovering', run, id });
    const { recoveries } = recordOf(this.ledger.get('run', run) as Run, id);
    return this.attempt(run, id, signal, async (definition, ...call) => {
      const found = (await definition.recover?.(...call)) ?? (definition.effect === 'read' ? 'redo' : 'unknown');
      if (typeof found === 'object') return found;
      if (found === 'redo' && !mayRedo()) return INTERRUPTED;
      // An action that takes Belay down each time must not do so for ever.
      return found === 'redo' && recoveries <= MOST_RECOVERIES ? definition.perform(...call) : UNKNOWN;
    });
  }

  /** Adds what follows from the action's record as it stands in `draft`. */
  establish(draft: Draft, runId: string, id: string): void {
    const run = draft.get('run', runId) as Run;
    const kind = this.terms.kindOf(run);
    draft.add(...kind.establish(recordOf(run, id), kind.facts(run, draft)));
  }

  finish(run: string, id: string, finding: Finding): Promise<void> {
    return this.ledger.write((draft) => {
      draft.add({ type: 'action.finished', run, id, finding });
      this.establish(draft, run, id);
    });
  }

  private async attempt(
    runId: string,
    id: string,
    signal: AbortSignal,
    work: (definition: ActionDef, input: unknown, facts: unknown, context: ActionContext) => Promise<Finding>,
  ): Promise<Finding> {
    const run = this.ledger.get('run', runId) as Run;
    const { action, step, note } = recordOf(run, id);
    const kind = this.terms.kindOf(run);
    const remember = (note: string) => this.ledger.append({ type: 'action.noted', run: runId, id, note });
    const context = {
      id,
      run: runId,
      signal,
      note,
      remember,
      announce: (event: Event) => this.ledger.append(event),
      log: (text: string) => this.output.log(runId, id, text),
    };
    let finding: Finding;
    try {
      signal.throwIfAborted();
      const definition = definitionOf(step === undefined ? kind.remedies : kind.actions, action.name) as ActionDef;
      finding = await work(definition, definition.input.parse(action.input), kind.facts(run, this.ledger), context);
    } catch (error) {
      if (signal.reason === SHUTDOWN) throw SHUTDOWN;
      const summary = clip(this.output.redact(messageOf(error)), 1000);
      finding = signal.aborted ? INTERRUPTED : { ok: false, result: 'error', summary };
    }
    await this.finish(runId, id, finding);
    return finding;
  }
}

const recordOf = (run: Run, id: string): ActionRecord => run.actions.find((record) => record.id === id) as ActionRecord;
