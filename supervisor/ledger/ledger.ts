import { EventEmitter } from 'node:events';
import type { Entry, Event } from '../../domain/events.ts';
import type { Run } from '../../domain/run.ts';
import { Serial } from '../../domain/serial.ts';
import type { Documents, State } from '../../domain/state.ts';
import { Draft, emptyShelves } from './draft.ts';
import { type Dialect, migrate } from './formats.ts';
import { History } from './history.ts';
import { type Head, persist, STORED_KINDS } from './persist.ts';
import type { Database } from './tables.ts';

export interface Store {
  db: Database;
  dialect: Dialect;
  /** Gives up disk space that was set aside so that a halt can still be written. */
  freeReserve(): void;
  unlock(): void;
}

/** The append-only record, and in memory the state that it adds up to: open runs, services, halts, unsent messages. */
export class Ledger extends EventEmitter<{ written: [entries: Entry[], after: State] }> implements State {
  readonly history: History;
  /** The last write did not go through. */
  isFailing = false;
  private readonly shelves = emptyShelves();
  private readonly writers = new Serial();
  private head: Head = { seq: 0, hash: '' };

  private constructor(
    readonly store: Store,
    readonly installation: string,
    readonly now: () => number,
  ) {
    super();
    this.setMaxListeners(0);
    this.history = new History(store.db);
  }

  static async open(store: Store, now: () => number = Date.now): Promise<Ledger> {
    const { db } = store;
    const ledger = new Ledger(store, await migrate(db, store.dialect), now);
    const last = await db
      .selectFrom('events')
      .select(['seq', 'hash'])
      .orderBy('seq', 'desc')
      .limit(1)
      .executeTakeFirst();
    ledger.head = last ?? { seq: 0, hash: ledger.installation };
    for (const { kind, key, body } of await db.selectFrom('documents').selectAll().execute()) {
      ledger.shelves[kind as keyof Documents].set(key, JSON.parse(body));
    }
    for (const id of ledger.all('service').flatMap(({ open }) => open)) {
      ledger.shelves.run.set(id, await ledger.history.run(id));
    }
    return ledger;
  }

  get<Kind extends keyof Documents>(kind: Kind, key: string): Documents[Kind] | undefined {
    return this.shelves[kind].get(key);
  }

  all<Kind extends keyof Documents>(kind: Kind): Documents[Kind][] {
    return [...this.shelves[kind].values()] as Documents[Kind][];
  }

  keys(kind: keyof Documents): string[] {
    return [...this.shelves[kind].keys()];
  }

  get lastSeq(): number {
    return this.head.seq;
  }

  get lastHash(): string {
    return this.head.hash;
  }

  /** A run whether open or ended. */
  async run(id: string): Promise<Run | undefined> {
    return this.get('run', id) ?? this.history.run(id);
  }

  /** Decides and records as one step: no other write comes between, and all of it is on disk or none. */
  write<T>(decide: (draft: Draft) => T | Promise<T>): Promise<T> {
    return this.writers.run(async () => {
      const draft = new Draft(this, this.now(), this.head.seq);
      const result = await decide(draft);
      if (draft.entries.length > 0) {
        this.head = await persist(this.store.db, this, this.head, draft).catch((error) => {
          this.isFailing = true;
          throw error;
        });
        this.isFailing = false;
        this.adopt(draft);
        this.emit('written', draft.entries, draft);
      }
      return result;
    });
  }

  append(...events: Event[]): Promise<void> {
    return this.write((draft) => draft.add(...events));
  }

  async close(): Promise<void> {
    await this.writers.run(() => this.store.db.destroy());
    this.store.unlock();
  }

  private adopt({ changes }: Draft): void {
    for (const kind of [...STORED_KINDS, 'run'] as const) {
      const shelf: Map<string, unknown> = this.shelves[kind];
      for (const [key, document] of changes[kind]) {
        if (document === undefined || ('ended' in document && document.ended)) shelf.delete(key);
        else shelf.set(key, document);
      }
    }
  }
}
