import { useState } from 'react';
import { messageOf } from '../../domain/errors.ts';
import { store } from './store.ts';

/** What came of the person's last request. It outlasts the buttons, which often go with their subject. */
export const receipt = store<{ text: string; isError: boolean } | undefined>(undefined);

/** Runs a person's request, and tells them what `job` returns or throws. */
export function useAction(): [act: (job: () => Promise<unknown>) => Promise<void>, isBusy: boolean] {
  const [isBusy, setBusy] = useState(false);
  async function act(job: () => Promise<unknown>): Promise<void> {
    setBusy(true);
    try {
      const text = await job();
      receipt.set(typeof text === 'string' ? { text, isError: false } : undefined);
    } catch (error) {
      receipt.set({ text: messageOf(error), isError: true });
    }
    setBusy(false);
  }
  return [act, isBusy];
}
