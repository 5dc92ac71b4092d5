import type { ServiceConfig } from '../../../domain/config.ts';
import { InputError } from '../../../domain/errors.ts';
import type { Finding } from '../../../domain/run.ts';
import { openRunsOf } from '../../../domain/state.ts';
import { count, short } from '../../../domain/text.ts';
import { changeSince, summarise } from './change.ts';
import { preparation } from './define.ts';
import type { Details, Facts } from './facts.ts';
import { look, sightingOf } from './versions.ts';

/** The environment whose version is "the live version". */
export function liveEnvironment({ environments }: ServiceConfig): string {
  return (environments.find(({ production }) => production) ?? environments.at(-1))?.name as string;
}

export const readChange = preparation(
  'change.read',
  'read the change',
  async (facts, context): Promise<Finding<Details['change.read']>> => {
    const { source } = facts.world;
    const live = liveEnvironment(facts.service as ServiceConfig);
    const verified = facts.environment(live).verified[0]?.sha;
    const seen = verified ? {} : sightingOf(await look(facts, live, context, 'trusted'));
    const [change, merged] = await Promise.all([
      changeSince(verified ?? ((seen.known && seen.running) || undefined), facts, context.signal),
      source.head(context.signal).then((head) => source.isAncestor(facts.run.sha, head, context.signal)),
    ]);
    return { ok: true, result: 'read', summary: summarise(change), detail: { ...change, ...seen, merged } };
  },
);

export const checkCi = preparation(
  'ci.check',
  'wait for CI',
  async (facts, context): Promise<Finding<Details['ci.check']>> => {
    const { ok, says } = await facts.world.ci.check(facts.run.sha, context);
    const summary = `CI is ${ok ? 'green' : 'not green'} on ${short(facts.run.sha)}: ${says}`;
    if (!ok) return { ok, result: 'red', summary };
    return { ok, result: 'green', summary, detail: { overtakes: await overtaken(facts, context.signal) } };
  },
);

/** The open runs that this commit contains, or that a force-push has taken off the branch. */
async function overtaken(facts: Facts, signal: AbortSignal): Promise<string[]> {
  if (!facts.detail('change.read')?.merged) return [];
  const { source } = facts.world;
  const ids: string[] = [];
  for (const { id, sha, trigger } of openRunsOf(facts.state, facts.run.service)) {
    if (sha === facts.run.sha) continue;
    const isContained = await source.isAncestor(sha, facts.run.sha, signal);
    if (isContained || (trigger === 'merge' && !(await source.isAncestor(sha, await source.head(signal), signal))))
      ids.push(id);
  }
  return ids;
}

export const checkManifests = preparation('manifest.check', 'check the manifests', (facts, { signal }) =>
  orMalformed(async () => {
    const manifests = facts.world.sites.flatMap(({ manifest }) => manifest ?? []);
    const forms = new Set<string>();
    for (const manifest of manifests) forms.add(await manifest.check(facts.run.sha, signal));
    const summary = `${count(manifests.length, 'manifest')} can be edited`;
    return { ok: true, result: 'editable', summary, detail: { forms: [...forms].sort() } };
  }),
);

export const orMalformed = (edit: () => Promise<Finding>): Promise<Finding> =>
  edit().catch((error) => {
    if (error instanceof InputError) return { ok: false, result: 'malformed', summary: error.message };
    throw error;
  });
