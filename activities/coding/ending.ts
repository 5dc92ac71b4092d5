// How a session ended, by what the gateway saw, what the CLI said and how it exited.
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { finished } from 'node:stream/promises';
import { clip, some } from '../../domain/text.ts';
import type { Exit } from '../commands/shell.ts';
import type { Launch } from '../process/launch.ts';
import type { Driver, Heard } from './drivers.ts';
import type { Gateway } from './proxy.ts';
import type { SessionEnd } from './workshop.ts';

/** EX_TEMPFAIL: how a command of the owner's own says that it is rate-limited. */
const TRY_LATER = 75;
const NOT_FOUND = [126, 127];

export type Ending = Pick<SessionEnd, 'ending' | 'says' | 'retryInMs'>;

export function listenTo(driver: Driver | undefined) {
  const heard: Heard = {};
  const input = new PassThrough();
  createInterface({ input }).on('line', (line) => {
    try {
      Object.assign(heard, driver?.hear(JSON.parse(line)));
    } catch {
      // Not one of its events.
    }
  });
  return {
    attach: (launch: Launch): Launch => ({
      ...launch,
      onOutput(chunk, stream) {
        if (driver && stream === 'stdout') input.write(chunk);
        launch.onOutput(chunk, stream);
      },
    }),
    heard: () => finished(input.end()).then(() => heard),
  };
}

/** Exit codes mislead, so what the gateway saw comes first, and then the CLI's own events. */
export function endingOf(
  exit: Exit,
  { error, isRateLimit }: Heard,
  gateway: Gateway | undefined,
  isCommand: boolean,
): Ending {
  const { status = 200, says = '', retryInMs } = gateway?.lastAnswer ?? {};
  if (exit.unready) return { ending: 'unable', says: `${exit.says}. ${hintFor(gateway)}` };
  if ([429, 529].includes(status) || (error && isRateLimit) || (isCommand && exit.code === TRY_LATER))
    return { ending: 'rate-limited', says: 'is rate-limited', retryInMs };
  if (status < 200 || status >= 300)
    return { ending: 'unable', says: `could not use its model: ${status ? `HTTP ${status} ` : ''}${clip(says, 300)}` };
  if (exit.timedOut) return { ending: 'timed-out', says: exit.says };
  if (NOT_FOUND.includes(exit.code ?? 0))
    return { ending: 'unable', says: `${exit.says}. If it needs a folder outside the sandbox, list that as readable` };
  if (error) return { ending: 'failed', says: `gave up: ${clip(error, 300)}` };
  return { ending: exit.ok ? 'finished' : 'failed', says: exit.says };
}

/** Why a `setup` may have failed. */
export const hintFor = (gateway: Gateway | undefined): string =>
  gateway?.refusedHosts.size
    ? `It was kept from ${some([...gateway.refusedHosts])}. Allow that with --allow-host or coding.hosts`
    : 'It reaches only the hosts that are allowed';
