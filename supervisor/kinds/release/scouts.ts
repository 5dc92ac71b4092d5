import { remembered, Serial } from '../../../domain/serial.ts';

const FRESH_MS = 2000;

/** Lets one run look at a scope first, so that an outage is found once and not by a whole fleet at the same moment. */
export class Scouts {
  private readonly scopes = new Map<string, { turns: Serial; upAt: number }>();

  async firstLook<T>(
    scope: string,
    signal: AbortSignal,
    look: () => Promise<T>,
    isUp: (seen: T) => boolean,
  ): Promise<T> {
    const place = remembered(this.scopes, scope, () => ({ turns: new Serial(), upAt: 0 }));
    const isKnownUp = () => Date.now() - place.upAt < FRESH_MS;
    const lookAndTell = async () => {
      const seen = await look();
      place.upAt = isUp(seen) ? Date.now() : 0;
      return { seen };
    };
    const scouted = isKnownUp()
      ? undefined
      : await place.turns.run(async () => (isKnownUp() ? undefined : lookAndTell()), signal);
    return (scouted ?? (await lookAndTell())).seen;
  }
}
