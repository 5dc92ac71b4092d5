// For an action whose cost cannot be known beforehand: each part of it is reserved in the ledger, and then settled.
import { EventEmitter, once } from 'node:events';
import type { Cost, Run } from '../../domain/run.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { close } from './checks.ts';
import type { Terms } from './kind.ts';
import { budgetSpent } from './limits.ts';

/** Call it once. Without a cost the reservation stands. */
export type Settle = (cost?: Cost) => Promise<void>;

export class Purse {
  /** By run: how many reservations are not settled yet. */
  private readonly open = new Map<string, number>();
  private readonly settlements = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly ledger: Ledger,
    private readonly terms: Terms,
  ) {}

  /** A worker's parent pays. If `most` cannot fit, that run is stopped and this throws. */
  async reserve({ id, parent: payer = id }: Run, most: Cost, signal: AbortSignal): Promise<Settle> {
    for (;;) {
      const verdict = await this.ledger.write((draft) => {
        const run = draft.get('run', payer);
        if (!run || run.closing) return { refused: 'the run was stopped' };
        const spent = budgetSpent(this.terms, draft, run, draft.now, most);
        if (!spent) {
          draft.add({ type: 'run.charged', run: payer, cost: most });
          this.count(payer, 1);
          return {};
        }
        // Most reservations are far above the cost, so there may be room once the others are settled.
        if (this.open.has(payer)) return { room: once(this.settlements, payer, { signal }) };
        close(draft, run, 'stopped', spent);
        return { refused: spent };
      });
      if (verdict.refused) throw new Error(verdict.refused);
      if (!verdict.room) return (cost) => this.settle(payer, most, cost);
      await verdict.room;
    }
  }

  private async settle(payer: string, most: Cost, { tokens, usd }: Cost = most): Promise<void> {
    const cost = { tokens: tokens - most.tokens, usd: usd - most.usd };
    try {
      await this.ledger.write((draft) => {
        if (draft.get('run', payer)) draft.add({ type: 'run.charged', run: payer, cost });
      });
    } finally {
      this.count(payer, -1);
      this.settlements.emit(payer);
    }
  }

  private count(payer: string, more: number): void {
    const open = (this.open.get(payer) ?? 0) + more;
    if (open > 0) this.open.set(payer, open);
    else this.open.delete(payer);
  }
}
