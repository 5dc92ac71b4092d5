import type { ActionContext } from '../../../domain/context.ts';
import type { Finding } from '../../../domain/run.ts';
import { formatDuration, short } from '../../../domain/text.ts';
import { lookUntil } from '../../../domain/waiting.ts';
import { inEnvironment } from './define.ts';
import type { Facts, Sighting } from './facts.ts';
import { orMalformed } from './prepare.ts';
import { describe, look, type Reading, sightingOf, unlessRunning } from './versions.ts';

/** Hours may pass between an inspection and its approval, so each change first looks again. */
export async function unlessAsInspected(
  environment: string,
  facts: Facts,
  context: ActionContext,
): Promise<Finding<Sighting> | undefined> {
  const reading = await look(facts, environment, context, 'trusted');
  if (reading.running === facts.detail('inspect', environment)?.running) return undefined;
  const summary = `nothing was changed, because since it was inspected ${describe(environment, reading)}`;
  return { ok: false, result: 'moved', summary, detail: sightingOf(reading) };
}

export const updateManifest = inEnvironment({
  step: 'manifest.update',
  effect: 'change',
  title: (environment) => `update the ${environment} manifest`,
  async perform(environment, facts, context) {
    const { manifest } = facts.site(environment);
    const update = async (): Promise<Finding> => {
      const commit = await manifest?.update(facts.run.sha, context);
      const how = commit ? `in commit ${short(commit)}` : 'already';
      const summary = `${manifest?.path} names ${short(facts.run.sha)} ${how}`;
      return { ok: true, result: 'updated', summary, detail: { commit } };
    };
    return (await unlessAsInspected(environment, facts, context)) ?? orMalformed(update);
  },
  // The update reads the branch first, and commits nothing if the edit is there.
  recover: async () => 'redo',
});

async function runDeploy(environment: string, facts: Facts, context: ActionContext): Promise<Finding<Sighting>> {
  const { ok, timedOut, says } = await facts.site(environment).target.deploy(facts.run.sha, context);
  if (ok) return { ok, result: 'deployed', summary: `the deploy to ${environment} finished` };
  const reading = await look(facts, environment, context, 'trusted');
  const result = timedOut ? 'timeout' : reading.down === undefined ? 'failed' : 'down';
  return {
    ok,
    result,
    summary: `the deploy to ${environment} ${says}; ${describe(environment, reading)}`,
    detail: sightingOf(reading),
  };
}

export const deploy = inEnvironment({
  step: 'deploy',
  effect: 'change',
  title: (environment, sha) => `deploy ${sha} to ${environment}`,

  async perform(environment, facts, context): Promise<Finding<Sighting>> {
    const moved = await unlessAsInspected(environment, facts, context);
    // After a crash the first attempt has touched the environment, whatever is found now.
    if (moved) return facts.run.actions.at(-1)?.recoveries ? { ...moved, result: 'unknown' } : moved;

    return runDeploy(environment, facts, context);
  },

  async recover(environment, facts, context) {
    // Remote work went on without us, and can be followed to its end.
    if (context.note) return runDeploy(environment, facts, context);
    const { target, config } = facts.site(environment);
    const { sha } = facts.run;
    const before = facts.detail('inspect', environment)?.running;
    const answered = (seen: Reading) => seen.down === undefined;
    const reading = await lookUntil(
      config.deadlines.settle,
      context.signal,
      () => look(facts, environment, context, 'trusted'),
      answered,
    );
    if (reading.running === sha) {
      return {
        ok: true,
        result: 'found-deployed',
        summary: `the deploy command was cut off when Belay stopped, but ${describe(environment, reading)}`,
      };
    }
    if (reading.running !== before) return 'unknown';
    await target.cancel?.(sha, context);
    return 'redo';
  },
});

export const confirm = inEnvironment({
  step: 'confirm',
  effect: 'read',
  title: (environment) => `confirm what ${environment} runs`,
  async perform(environment, facts, context): Promise<Finding<Sighting>> {
    const { sha } = facts.run;
    const { rollout, outage } = facts.site(environment).config.deadlines;
    const patience = facts.stage(environment).retried ? Math.max(rollout, outage) : rollout;
    const before = facts.detail('inspect', environment)?.running;
    const isOnItsWay = (seen: Reading) =>
      seen.down === undefined ? seen.running !== sha && [before, null].includes(seen.running) : !seen.hopeless;
    const reading = await lookUntil(
      patience,
      context.signal,
      () => look(facts, environment, context, 'own'),
      (seen) => !isOnItsWay(seen),
    );

    const wrong = unlessRunning(sha, environment, reading);
    if (!wrong)
      return { ok: true, result: 'confirmed', summary: describe(environment, reading), detail: sightingOf(reading) };
    if (!isOnItsWay(reading)) return wrong;
    const result = reading.down === undefined ? 'stale' : 'down';
    return { ...wrong, result, summary: `${formatDuration(patience)} after the deploy, ${wrong.summary}` };
  },
});

/** These exist so that policy can name them. No playbook proposes them. */
export const alter = (what: 'schema' | 'monitoring') =>
  inEnvironment({
    effect: 'change',
    title: (environment) => `alter the ${what} of ${environment}`,
    async perform(environment, facts, context) {
      const attempt = await facts.site(environment).target.alter?.(what, context);
      return {
        ok: attempt?.ok ?? false,
        result: attempt?.ok ? 'altered' : 'failed',
        summary: attempt?.says ?? `this target gives no access to the ${what}`,
      };
    },
  });
