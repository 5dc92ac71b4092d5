import { imageFor } from '../../../domain/config.ts';
import type { ActionContext } from '../../../domain/context.ts';
import type { Event } from '../../../domain/events.ts';
import { commitIn } from '../../../domain/image.ts';
import type { Finding } from '../../../domain/run.ts';
import { environmentState, hasDrifted, type State, serviceState } from '../../../domain/state.ts';
import { clip, short } from '../../../domain/text.ts';
import type { Facts, Sighting } from './facts.ts';
import type { Site, World } from './world.ts';

export type Reading =
  | { running: string | null; known: boolean; scriptsFrom: string; down?: undefined }
  | { running?: undefined; down: string; hopeless?: boolean };

/** `likely` are commits that save asking git. */
export async function readVersion(
  world: World,
  { target, config }: Site,
  {
    scriptsFrom,
    likely,
    mustBeWell,
  }: { scriptsFrom: string; mustBeWell?: boolean; likely: (string | null | undefined)[] },
  context: ActionContext,
): Promise<Reading> {
  const answer = await target.version(scriptsFrom, context);
  if ('down' in answer) return answer;
  // A broken version can still be replaced. It just cannot be verified.
  if (answer.unwell && mustBeWell) return { down: answer.unwell };
  const { printed } = answer;
  if (printed === '') return { running: null, known: false, scriptsFrom };

  const prefix = commitIn(printed);
  const isMeant = (sha: string) =>
    (prefix && sha.startsWith(prefix)) || (config.image && printed === imageFor(config.image, sha));
  let sha = likely.find((each) => each && isMeant(each));
  if (!sha && prefix) {
    // It may be a hotfix on a branch that has not been fetched.
    const fetchAndResolve = async () =>
      (await world.source.fetch(context.signal, true)) && world.source.resolve(prefix, context.signal);
    sha = (await world.source.resolve(prefix, context.signal)) ?? (await fetchAndResolve().catch(() => undefined));
    context.signal.throwIfAborted();
  }
  return sha
    ? { running: sha, known: true, scriptsFrom }
    : { running: clip(world.redact(printed), 100), known: false, scriptsFrom };
}

/**
 * Until the candidate is deployed its scripts have passed no check and no person, so they are not given an
 * environment's credentials: the last verified commit's are used, or else the branch as Belay first saw it.
 */
export function look(
  facts: Facts,
  environment: string,
  context: ActionContext,
  scripts: 'trusted' | 'own',
): Promise<Reading> {
  const { scriptsFrom, verified } = facts.environment(environment);
  const { sha } = facts.run;
  const isChecked = facts.detail('ci.check') && facts.detail('change.read')?.merged;
  const beforeAnyRelease = isChecked ? sha : serviceState(facts.state, facts.run.service).seen?.first;
  const from = (scripts === 'trusted' && (scriptsFrom ?? beforeAnyRelease)) || sha;
  return readVersion(
    facts.world,
    facts.site(environment),
    { scriptsFrom: from, mustBeWell: scripts === 'own', likely: [sha, ...verified.map((v) => v.sha)] },
    context,
  );
}

export const sightingOf = (reading: Reading): Sighting => (reading.down === undefined ? reading : {});

export const describe = (environment: string, reading: Reading): string =>
  reading.down === undefined
    ? `${environment} runs ${short(reading.running)}`
    : `${environment} does not answer: ${reading.down}`;

/** A finding unless the environment runs the candidate. */
export function unlessRunning(sha: string, environment: string, reading: Reading): Finding<Sighting> | undefined {
  if (reading.running === sha) return undefined;
  const summary = `${describe(environment, reading)}${reading.down === undefined ? `, not ${short(sha)}` : ''}`;
  return {
    ok: false,
    result: reading.down === undefined ? 'unexpected' : 'down',
    summary,
    detail: sightingOf(reading),
  };
}

/** What to record about a look at an environment. The first version ever seen there is its baseline. */
export function eventsOnSight(
  state: State,
  where: { service: string; environment: string; run?: string },
  { running, known, scriptsFrom }: Sighting,
): Event[] {
  const before = environmentState(state, where.service, where.environment);
  if (running === undefined || running === before.running) return [];
  if (running && known && scriptsFrom && before.verified.length === 0 && !before.unverified) {
    return [{ type: 'environment.adopted', ...where, sha: running, scriptsFrom }];
  }
  const seen: Event = { type: 'environment.seen', ...where, running };
  if (!hasDrifted({ ...before, running })) return [seen];
  const { service, environment } = where;
  const text = `${service} has drifted: ${environment} runs ${short(running)}, not the verified ${short(before.verified[0]?.sha)}. Belay leaves it so; \`belay adopt --service ${service}\` accepts it.`;
  return [seen, { type: 'message.queued', notice: { topic: 'drift', page: false, text, service } }];
}
