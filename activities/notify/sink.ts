import type { Message } from '../../domain/state.ts';

export interface Sink {
  name: string;
  /** Throws unless the message was accepted. It is then sent again. */
  send(message: Message, signal: AbortSignal): Promise<void>;
}

export const consoleSink = (print: (line: string) => void): Sink => ({
  name: 'console',
  send: async ({ page, text }) => print(page ? `PAGE ${text}` : text),
});

/** The sink will never take this message, so the ones behind it must not wait. */
export class Undeliverable extends Error {}
