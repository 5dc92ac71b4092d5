import { looking } from '../../domain/context.ts';
import { environmentState, haltOver, serviceState } from '../../domain/state.ts';
import { pause } from '../../domain/waiting.ts';
import { forObservers } from '../kinds/release/observe.ts';
import { eventsOnSight, type Reading, readVersion, sightingOf } from '../kinds/release/versions.ts';
import type { Site } from '../kinds/release/world.ts';
import type { Supervisor } from '../supervisor.ts';

const LONGEST_REST_MS = 1000;

/** Reads an environment's version between runs, and records it. Drift is reported and never corrected. */
export async function survey(
  { config, ledger, worldOf }: Supervisor,
  service: string,
  site: Site,
  signal: AbortSignal,
): Promise<Reading | undefined> {
  const before = serviceState(ledger, service);
  const environment = site.config.name;
  const state = environmentState(ledger, service, environment);
  const scriptsFrom = state.scriptsFrom ?? before.seen?.first;
  if (before.active || !scriptsFrom) return undefined;

  const reading = await readVersion(
    worldOf(service),
    site,
    { scriptsFrom, likely: state.verified.map(({ sha }) => sha) },
    looking(signal),
  );
  await ledger.write((draft) => {
    const isCurrent =
      !serviceState(draft, service).active && environmentState(draft, service, environment).running === state.running;
    if (isCurrent && serviceState(draft, service).lastActive === before.lastActive) {
      const events = eventsOnSight(draft, { service, environment }, sightingOf(reading));
      const isObserved = config.services.get(service)?.mode === 'observe';
      draft.add(...(isObserved ? forObservers(events, draft, () => site.config.production) : events));
    }
  });
  return reading;
}

export async function surveyAll(supervisor: Supervisor, signal: AbortSignal): Promise<void> {
  const { config, ledger, worldOf } = supervisor;
  const problems: unknown[] = [];
  for (const service of config.services.keys()) {
    for (const site of worldOf(service).sites) {
      const isKnown = environmentState(ledger, service, site.config.name).running !== undefined;
      const began = performance.now();
      if (!haltOver(ledger, service))
        await survey(supervisor, service, site, signal).catch((error) => problems.push(error));
      // Looking for drift can wait, and in a large fleet must leave the machine to the releases.
      await pause(isKnown ? Math.min(LONGEST_REST_MS, 4 * (performance.now() - began)) : 0, signal);
    }
  }
  if (problems.length > 0) throw problems[0];
}
