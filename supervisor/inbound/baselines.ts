// A person moves a service's baseline: back to a verified version, or on to what is running.
import { looking } from '../../domain/context.ts';
import { InputError } from '../../domain/errors.ts';
import { serviceNamed } from '../../domain/parse-config.ts';
import { type EnvironmentState, environmentState, hasDrifted, serviceState } from '../../domain/state.ts';
import { short, some } from '../../domain/text.ts';
import type { RunView } from '../../domain/views.ts';
import { within } from '../../domain/waiting.ts';
import { describe, readVersion } from '../kinds/release/versions.ts';
import type { Site } from '../kinds/release/world.ts';
import type { Supervisor } from '../supervisor.ts';
import { admit } from './admission.ts';
import { commitAt, unknownRef } from './releases.ts';
import { survey } from './survey.ts';

export interface BaselineRequest {
  service: string;
  environment?: string;
  to?: string;
}

/** A rollback is urgent, so it does not wait long to hear what is running. */
const SURVEY_MS = 5000;

/** The verified version before the live one. */
export function rollbackTarget(state: EnvironmentState): string | undefined {
  const isOnVerified = !state.unverified && !hasDrifted(state);
  return state.verified[isOnVerified ? 1 : 0]?.sha;
}

function sitesOf({ config, worldOf }: Supervisor, { service, environment }: BaselineRequest): Site[] {
  const { sites } = worldOf(serviceNamed(config, service).name);
  const chosen = sites.filter(({ config }) => environment === undefined || config.name === environment);
  if (chosen.length > 0) return chosen;
  throw new InputError(
    `${service} has no environment "${environment}". It has: ${sites.map(({ config }) => config.name).join(', ')}.`,
  );
}

export async function rollback(supervisor: Supervisor, request: BaselineRequest, by: string): Promise<RunView> {
  const { ledger, stopping } = supervisor;
  const { service } = request;
  const chosen = sitesOf(supervisor, request);
  if (serviceNamed(supervisor.config, service).mode === 'observe')
    throw new InputError(`Belay only observes ${service}. Roll it back with your own pipeline.`);
  const production = chosen.filter(({ config }) => config.production);
  const sites = production.length > 0 ? production : chosen.slice(-1);
  const world = supervisor.worldOf(service);

  const wanted = request.to === undefined ? undefined : (await commitAt(world.source, request.to))?.sha;
  if (request.to !== undefined && !wanted) throw unknownRef(request.to);
  await Promise.all(
    sites.map((site) =>
      within(SURVEY_MS, stopping, (signal) => survey(supervisor, service, site, signal)).catch(() => {}),
    ),
  );

  return ledger.write((draft) => {
    const { active } = serviceState(draft, service);
    if (active && draft.get('run', active)?.trigger === 'rollback') {
      throw new InputError(`${service} is being rolled back already. Follow it with \`belay show ${active} --watch\`.`);
    }
    const states = sites.map(({ config }) => ({ name: config.name, ...environmentState(draft, service, config.name) }));
    // If a release got only part of the way through production, the environments it never reached stay put.
    const live = states[0]?.unverified ?? states[0]?.running ?? states[0]?.verified[0]?.sha ?? '';
    const affected = states.filter(
      (state, index) => wanted || index === 0 || (state.unverified ?? state.running) === live,
    );
    const restoreTo = Object.fromEntries(affected.map((state) => [state.name, destination(state, wanted)]));

    if (active)
      draft.add({
        type: 'run.closing',
        run: active,
        cause: 'halted',
        reason: `halted for ${by}'s rollback`,
        restore: false,
      });
    const underWay = active
      ? draft.get('run', active)?.actions.find(({ effect, finding }) => effect === 'change' && !finding)
      : undefined;
    const cutShort = underWay && String(underWay.action.input.environment);
    const title = `Roll back to ${short(Object.values(restoreTo)[0])}`;
    return admit(ledger, draft, {
      kind: 'rollback',
      service,
      sha: live,
      title,
      trigger: 'rollback',
      by,
      restoreTo,
      cutShort,
    }).then((run) => {
      draft.add({
        type: 'run.closing',
        run: run.id,
        cause: 'rollback',
        reason: `${by} asked for a rollback`,
        restore: true,
      });
      return run;
    });
  });
}

function destination(state: EnvironmentState & { name: string }, wanted: string | undefined): string {
  const verified = state.verified.map(({ sha }) => sha);
  const target = wanted ?? rollbackTarget(state);
  if (target && verified.includes(target)) return target;
  if (!wanted)
    throw new InputError(
      `${state.name} has no earlier verified version. \`belay release REF\` deploys another commit.`,
    );
  throw new InputError(
    `${short(wanted)} is not a verified version of ${state.name}. Those are: ${some(verified.map(short), 10) || 'none'}.`,
  );
}

/** Accepts what is running as verified, and the branch's scripts as the way to read it. */
export async function adopt(
  supervisor: Supervisor,
  request: BaselineRequest,
  by: string,
): Promise<{ environment: string; sha: string | null }[]> {
  const { ledger, stopping } = supervisor;
  const { service } = request;
  const sites = sitesOf(supervisor, request);
  const world = supervisor.worldOf(service);
  const { lastActive } = serviceState(ledger, service);
  const refuseIfBusy = () => {
    const now = serviceState(ledger, service);
    if (now.active || now.lastActive !== lastActive)
      throw new InputError(`${now.lastActive} is deploying ${service}. Wait for it, or halt it.`);
  };
  refuseIfBusy();

  const scriptsFrom = await world.source.fetch(stopping);
  const found: { environment: string; sha: string | null }[] = [];
  for (const site of sites) {
    const reading = await readVersion(world, site, { scriptsFrom, likely: [] }, looking(stopping));
    if (reading.down !== undefined || (reading.running && !reading.known)) {
      const remedy =
        reading.down === undefined ? 'That is no commit of the repository: push it first' : 'Try again when it does';
      throw new Error(`Nothing was adopted, because ${describe(site.config.name, reading)}. ${remedy}.`);
    }
    found.push({ environment: site.config.name, sha: reading.running });
  }
  await ledger.write((draft) => {
    refuseIfBusy();
    for (const { environment, sha } of found) {
      const where = { service, environment };
      draft.add(
        sha
          ? { type: 'environment.adopted', ...where, sha, scriptsFrom, by }
          : { type: 'environment.seen', ...where, running: null },
      );
    }
  });
  return found;
}
