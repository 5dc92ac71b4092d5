import { looking } from '../../domain/context.ts';
import { environmentState, haltOver, serviceState } from '../../domain/state.ts';
import { eventsOnSight, type Reading, readVersion, sightingOf } from '../kinds/release/versions.ts';
import type { Site, World } from '../kinds/release/world.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Supervisor } from '../supervisor.ts';

/** Reads an environment's version between runs, and records it. Drift is reported and never corrected. */
export async function survey(
  ledger: Ledger,
  service: string,
  world: World,
  site: Site,
  signal: AbortSignal,
): Promise<Reading | undefined> {
  const before = serviceState(ledger, service);
  const environment = site.config.name;
  const state = environmentState(ledger, service, environment);
  const scriptsFrom = state.scriptsFrom ?? before.seen?.first;
  if (before.active || !scriptsFrom) return undefined;

  const reading = await readVersion(
    world,
    site,
    { scriptsFrom, likely: state.verified.map(({ sha }) => sha) },
    looking(signal),
  );
  await ledger.write((draft) => {
    const isCurrent =
      !serviceState(draft, service).active && environmentState(draft, service, environment).running === state.running;
    if (isCurrent && serviceState(draft, service).lastActive === before.lastActive) {
      draft.add(...eventsOnSight(draft, { service, environment }, sightingOf(reading)));
    }
  });
  return reading;
}

export async function surveyAll({ config, ledger, worldOf }: Supervisor, signal: AbortSignal): Promise<void> {
  const problems: unknown[] = [];
  for (const service of config.services.keys()) {
    const world = worldOf(service);
    for (const site of world.sites) {
      if (!haltOver(ledger, service))
        await survey(ledger, service, world, site, signal).catch((error) => problems.push(error));
      signal.throwIfAborted();
    }
  }
  if (problems.length > 0) throw problems[0];
}
