import { type Sink, Undeliverable } from '../../activities/notify/sink.ts';
import { withGrace } from '../../domain/waiting.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { type Report, Sweep } from './sweep.ts';

const RETRY_MS = 2000;
/** A message that a stop cuts off is sent again, which would wake someone twice. */
const GRACE_MS = 3000;

/** An unsent message is sent. Each sink has its own sweep, so one that is down delays no other. */
export function sweepMessages(ledger: Ledger, sinks: Sink[], report: Report): Sweep[] {
  const sweeps = sinks.map((sink) => {
    const sendAll = async (signal: AbortSignal) => {
      const unsent = ledger.all('message').filter(({ sentTo }) => !sentTo.includes(sink.name));
      // Pages first, so that a backlog cannot keep anyone asleep.
      for (const message of unsent.sort((a, b) => Number(b.page) - Number(a.page) || Number(a.id) - Number(b.id))) {
        await withGrace(GRACE_MS, signal, (signal) => sink.send(message, signal)).catch((error) => {
          if (!(error instanceof Undeliverable)) throw error;
          report(`${sink.name} will not take "${message.text}": ${error.message}`);
        });
        await ledger.write((draft) => {
          const sentTo = [...(draft.get('message', message.id)?.sentTo ?? []), sink.name];
          draft.add({
            type: 'message.sent',
            id: message.id,
            to: sink.name,
            last: sinks.every(({ name }) => sentTo.includes(name)),
          });
        });
      }
    };
    return new Sweep(`notifying by ${sink.name}`, RETRY_MS, sendAll, report);
  });
  ledger.on('written', (entries) => {
    if (entries.some(({ event }) => event.type === 'message.queued')) for (const sweep of sweeps) sweep.kick();
  });
  return sweeps;
}
