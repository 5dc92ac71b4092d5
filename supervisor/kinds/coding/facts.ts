import { type EventEmitter, once } from 'node:events';
import type { Workshop } from '../../../activities/coding/workshop.ts';
import {
  type Board,
  type BoardEvent,
  boardOf,
  type Card,
  cardOf,
  type Job,
  type Origin,
} from '../../../domain/board.ts';
import type { LoopStage, Means } from '../../../domain/coding.ts';
import type { Config } from '../../../domain/config.ts';
import type { ActionContext } from '../../../domain/context.ts';
import { findingOn, type SharedFinding } from '../../../domain/fleet.ts';
import type { Finding, Run } from '../../../domain/run.ts';
import type { State } from '../../../domain/state.ts';
import { stageOf } from '../../../policies/backlog.ts';
import type { Purse } from '../../gate/purse.ts';
import type { Ledger } from '../../ledger/ledger.ts';

export interface Setup {
  config: Config;
  ledger: Ledger;
  purse: Purse;
  workshopAt(origin: Origin): Promise<Workshop>;
}

type Change<Event = BoardEvent> = Event extends unknown ? Omit<Event, 'board' | 'run'> : never;

export const good = (result: string, summary: string): Finding => ({ ok: true, result, summary });
export const bad = (result: string, summary: string): Finding => ({ ok: false, result, summary });

/** A coding run or a worker, and its board as it is at each moment. */
export class Facts {
  constructor(
    readonly setup: Setup,
    readonly run: Run,
    readonly state: State,
  ) {}

  get board(): Board {
    return boardOf(this.state, this.run.board);
  }

  get job(): Job {
    return this.board.job;
  }

  /** A worker's task. */
  get card(): Card {
    return cardOf(this.board, this.run.task) as Card;
  }

  get has(): Means {
    const { origin, judge = false } = this.job;
    const service = 'service' in origin ? this.setup.config.services.get(origin.service) : undefined;
    return { judge, remote: 'service' in origin, forge: !!service?.forge, ci: !!service && 'checks' in service.ci };
  }

  get attempt(): string {
    return `${this.run.id}/${this.run.generation}`;
  }

  get stage(): LoopStage {
    const { board, run } = this;
    // Only a run that `belay work` has just admitted comes with a look at the branch.
    const isStale = (run.trigger === 'retry' || run.generation > 1) && board.inspectedBy !== this.attempt;
    if (isStale && !board.cards.some(({ worker }) => worker)) return 'inspect';
    return stageOf(board, this.has, this.contestedPaths);
  }

  get contestedPaths(): string[] {
    return this.contested.flatMap(({ paths = [] }) => paths);
  }

  /** Where the other workers have met failing checks or conflicts. */
  get contested(): SharedFinding[] {
    return this.board.cards
      .filter(({ id, worker }) => worker && id !== this.run.task)
      .flatMap(({ id }) => findingOn(this.state, this.topicOf(id), this.setup.ledger.now()) ?? []);
  }

  topicOf = (task: string) => ({ about: 'contested', scope: this.board.id, subject: task }) as const;

  /** The run's budget of time is the deadline. */
  async until(holds: () => boolean, signal: AbortSignal): Promise<void> {
    while (!holds()) await once(this.setup.ledger as EventEmitter, 'written', { signal });
  }

  workshop = (): Promise<Workshop> => this.setup.workshopAt(this.job.origin);

  event = (change: Change): BoardEvent => ({ ...change, board: this.board.id, run: this.run.id });

  record = (context: ActionContext, change: Change): Promise<void> => context.announce(this.event(change));
}
