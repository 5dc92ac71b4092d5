import type { Entry, Event } from '../../domain/events.ts';
import type { Run } from '../../domain/run.ts';
import type { Documents, State } from '../../domain/state.ts';
import { apply, type WritableState } from './apply.ts';

type Kind = keyof Documents;
export type Shelves = { [K in Kind]: Map<string, Documents[K] | undefined> };

export const emptyShelves = (): Shelves => ({
  run: new Map(),
  board: new Map(),
  service: new Map(),
  branch: new Map(),
  environment: new Map(),
  halt: new Map(),
  message: new Map(),
  token: new Map(),
  fleet: new Map(),
  finding: new Map(),
  merge: new Map(),
  cursor: new Map(),
  standing: new Map(),
  review: new Map(),
  vigil: new Map(),
  attention: new Map(),
});

/** Events not yet written, and the state as it will be once they are. */
export class Draft implements WritableState {
  readonly entries: Entry[] = [];
  readonly changes = emptyShelves();

  constructor(
    private readonly base: State,
    readonly now: number,
    private readonly lastSeq: number,
  ) {}

  get<K extends Kind>(kind: K, key: string): Documents[K] | undefined {
    return this.changes[kind].has(key) ? this.changes[kind].get(key) : this.base.get(kind, key);
  }

  set<K extends Kind>(kind: K, key: string, document: Documents[K] | undefined): void {
    this.changes[kind].set(key, document);
  }

  /** Brings an ended run back from history, so that an event can open it again. */
  hold(run: Run): void {
    this.set('run', run.id, run);
  }

  add(...events: Event[]): void {
    for (const event of events) {
      const entry = { seq: this.lastSeq + this.entries.length + 1, at: this.now, event };
      apply(this, entry);
      this.entries.push(entry);
    }
  }
}

export const blankDraft = (): Draft => new Draft({ get: () => undefined }, 0, 0);
