// Promise 5: what the supervisor does, without agent or budget, to leave an environment safe.
import type { Script } from '../../../activities/targets/target.ts';
import type { ActionContext } from '../../../domain/context.ts';
import { messageOf } from '../../../domain/errors.ts';
import type { Finding } from '../../../domain/run.ts';
import { short, some } from '../../../domain/text.ts';
import { lookUntil, within } from '../../../domain/waiting.ts';
import { scriptsNamedBy } from '../../../policies/judges.ts';
import { inEnvironment } from './define.ts';
import type { Details, Facts } from './facts.ts';
import { describe, look, type Reading, sightingOf } from './versions.ts';

type Restoration = Finding<Details['restore']>;

/** A git server that hangs must not keep a bad version running. */
const MANIFEST_MS = 30_000;

/** What went wrong, if anything. */
async function restoreManifest(
  environment: string,
  facts: Facts,
  context: ActionContext,
  move: { from?: string; to?: string },
) {
  const { manifest, config } = facts.site(environment);
  // There the manifest is the target's own business.
  if (config.target.kind === 'gitops') return undefined;
  try {
    await within(MANIFEST_MS, context.signal, async (signal) => manifest?.restore(move, { ...context, signal }));
    return undefined;
  } catch (error) {
    context.signal.throwIfAborted();
    return `${manifest?.path} could not be restored: ${facts.world.redact(messageOf(error))}`;
  }
}

/** The version that was live when a team took up Belay is often older than the deploy script they wrote for it. */
export async function scriptsLackingIn(commit: string, facts: Facts, { signal }: ActionContext): Promise<Script[]> {
  const { source } = facts.world;
  const { sha } = facts.run;
  if (!facts.service || !(await source.isAncestor(commit, sha, signal))) return [];
  const scripts: Script[] = [];
  for (const path of scriptsNamedBy(facts.service)) {
    const bytes = (await source.read(commit, path, signal)) ? undefined : await source.read(sha, path, signal);
    if (bytes) scripts.push({ path, bytes });
  }
  return scripts;
}

/** Done only when the running version says so. */
export async function putBack(
  environment: string,
  facts: Facts,
  context: ActionContext,
  { from, to, before }: { from?: string; to: string; before: Reading },
): Promise<Restoration> {
  const { target, config } = facts.site(environment);
  const lookAgain = () => look(facts, environment, context, 'trusted');
  const manifestProblem = await restoreManifest(environment, facts, context, { from, to });

  // After a crash, a rollback that is seen to have landed is not run a second time.
  const hasLanded = before.running === to && !!facts.run.actions.at(-1)?.recoveries;
  const attempt = hasLanded
    ? { ok: true, says: '' }
    : await target.rollback(to, context, await scriptsLackingIn(to, facts, context));
  let reading = await lookUntil(
    attempt.ok ? config.deadlines.rollout : 0,
    context.signal,
    lookAgain,
    (seen) => seen.running === to,
  );
  if (reading.running === to && (facts.stage(environment).cutOff || facts.run.cutShort === environment)) {
    // The deploy that was killed may still land from afar.
    reading = await lookUntil(
      config.deadlines.settle,
      context.signal,
      lookAgain,
      (seen) => seen.down === undefined && seen.running !== to,
    );
  }

  const isBack = reading.running === to;
  const detail = { ...sightingOf(reading), to: isBack ? to : undefined };
  const problems = [!attempt.ok && `the rollback to ${short(to)} ${attempt.says}`, manifestProblem].filter(Boolean);
  if (isBack && problems.length === 0)
    return { ok: true, result: 'restored', summary: `${environment} is back on ${short(to)}`, detail };
  const summary = [
    ...problems,
    `${describe(environment, reading)}${isBack || !attempt.ok ? '' : ` after the rollback to ${short(to)}`}`,
  ].join('; ');
  // It never left the good version, and cannot deploy that one either: the fault is not the commit's.
  if (isBack && before.running === to && !manifestProblem) return { ok: true, result: 'unmoved', summary, detail };
  const wasDownThroughout = before.down !== undefined && reading.down !== undefined;
  return { ok: false, result: wasDownThroughout ? 'down' : 'failed', summary, detail };
}

export const restore = inEnvironment({
  effect: 'change',
  title: (environment) => `restore ${environment}`,
  async perform(environment, facts, context): Promise<Restoration> {
    const { sha } = facts.run;
    const inspection = facts.detail('inspect', environment);
    const to = inspection?.rollbackTo;
    if (!facts.stage(environment).deployed) {
      const problem = await restoreManifest(environment, facts, context, { from: sha, to });
      const summary = problem ?? `the ${environment} manifest no longer names ${short(sha)}`;
      return { ok: !problem, result: problem ? 'left' : 'manifest-restored', summary };
    }

    const before = await look(facts, environment, context, 'trusted');
    const leave = (why: string): Restoration => {
      return {
        ok: false,
        result: 'left',
        summary: `${describe(environment, before)} and is left so, because ${why}`,
        detail: sightingOf(before),
      };
    };
    const { migrations } = facts.changeFor(environment);
    if (![sha, to, inspection?.unverified, null, undefined].includes(before.running))
      return leave('this run did not expect that version');
    if (!to) return leave('there is no verified version to go back to');
    if (migrations.length > 0) {
      const command = `belay rollback --service ${facts.run.service} --environment ${environment}`;
      return leave(`the change touches migrations (${some(migrations)}); if going back is safe, run \`${command}\``);
    }
    return putBack(environment, facts, context, { from: sha, to, before });
  },
  recover: async () => 'redo',
});

export const cancel = inEnvironment({
  effect: 'change',
  title: (environment) => `cancel the remote work in ${environment}`,
  async perform(environment, facts, context) {
    const killed = facts.run.actions.findLast(
      ({ action }) =>
        ['deploy', 'control', 'restore'].includes(action.name) && action.input.environment === environment,
    );
    const attempt = await facts.site(environment).target.cancel?.(facts.run.sha, { ...context, note: killed?.note });
    if (attempt?.ok)
      return { ok: true, result: 'cancelled', summary: `the remote work in ${environment} was cancelled` };
    const why = attempt ? `\`cancel\` ${attempt.says}` : 'the target has no `cancel`';
    return {
      ok: false,
      result: 'uncancelled',
      summary: `what the killed command started in ${environment} may still be running (${why})`,
    };
  },
  recover: async () => 'redo',
});

export const report = inEnvironment({
  effect: 'read',
  title: (environment) => `see what ${environment} runs`,
  async perform(environment, facts, context) {
    const reading = await look(facts, environment, context, 'trusted');
    const verified = facts.environment(environment).verified[0]?.sha;
    const { manifest } = facts.site(environment);
    const summary = [
      `${describe(environment, reading)} (last verified: ${short(verified)})`,
      manifest && facts.stage(environment).edited && `${manifest.path} was set to ${short(facts.run.sha)}`,
    ];
    return { ok: true, result: 'seen', summary: summary.filter(Boolean).join(', and '), detail: sightingOf(reading) };
  },
});
