import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';

export const caller = new AsyncLocalStorage();

/** Stands in for workflows/gate.ts. */
export function connectToGate() {
  const { id, door, signals } = caller.getStore();
  return {
    brief: () => door.brief(id),
    async act(proposal) {
      for (;;) {
        signals.removeAllListeners();
        const woken = once(signals, 'wake');
        const reply = await door.propose(id, JSON.parse(JSON.stringify(proposal)));
        if (reply.is !== 'wait') return reply;
        await woken;
      }
    },
  };
}
