import type { ActionContext } from '../../../domain/context.ts';
import type { Finding } from '../../../domain/run.ts';
import { hasDrifted, serviceState } from '../../../domain/state.ts';
import { formatDuration, short } from '../../../domain/text.ts';
import { lookUntil } from '../../../domain/waiting.ts';
import { changeSince } from './change.ts';
import { inEnvironment } from './define.ts';
import { type Change, type Details, type Facts, joined } from './facts.ts';
import { outageFound, scopeOf } from './neighbours.ts';
import type { Scouts } from './scouts.ts';
import { describe, look, type Reading } from './versions.ts';

export const inspect = (scouts: Scouts) =>
  inEnvironment({
    step: 'inspect',
    effect: 'read',
    title: (environment) => `inspect ${environment}`,
    async perform(environment, facts, context) {
      const { id: run, service } = facts.run;
      const scope = scopeOf(facts, environment);
      const lookAgain = () => look(facts, environment, context, 'trusted');
      const isSettled = (seen: Reading) => seen.down === undefined || !!seen.hopeless;
      const lookFirst = async () => {
        if (outageFound(facts, environment, Date.now()) && !facts.stage(environment).deployed) return undefined;
        const seen = await lookAgain();
        if (!isSettled(seen))
          await context.announce({
            type: 'finding.recorded',
            about: 'down',
            scope,
            run,
            service,
            evidence: describe(environment, seen),
          });
        return seen;
      };
      const first = await scouts.firstLook(
        scope,
        context.signal,
        lookFirst,
        (seen) => !!seen && seen.down === undefined,
      );
      if (!first)
        return { ok: false, result: 'interrupted', summary: `another run has just found ${environment} down` };
      const { outage } = facts.site(environment).config.deadlines;
      const reading = isSettled(first) ? first : await lookUntil(outage, context.signal, lookAgain, isSettled);
      return inspection(reading, outage, environment, facts, context);
    },
  });

/** Records what is running, and where to go back to, before anything is changed. */
export async function inspection(
  reading: Reading,
  outageMs: number,
  environment: string,
  facts: Facts,
  { signal }: ActionContext,
): Promise<Finding<Details['inspect']>> {
  const { sha, trigger } = facts.run;
  const { source } = facts.world;
  if (reading.down !== undefined) {
    const waited = reading.hopeless || outageMs === 0 ? '' : `, and still not after ${formatDuration(outageMs)}`;
    return { ok: false, result: 'down', summary: `${describe(environment, reading)}${waited}` };
  }

  const { running, known } = reading;
  const state = facts.environment(environment);
  const commit = (known && running) || undefined;
  const rollbackTo = state.verified[0]?.sha ?? (state.unverified ? undefined : commit);
  const live = running ?? rollbackTo;
  const descends = !live || (await source.isAncestor(live, sha, signal));
  if (
    !descends &&
    trigger === 'merge' &&
    live === state.verified[0]?.sha &&
    (await source.isAncestor(sha, live, signal))
  ) {
    return {
      ok: false,
      result: 'overtaken',
      summary: `${environment} already runs ${short(live)}, which contains this commit`,
    };
  }

  const drifted = hasDrifted({ ...state, running }) && running !== sha;
  const read = facts.detail('change.read')?.base;
  const bases = [...new Set([rollbackTo, commit ?? rollbackTo])];
  let change: Change | undefined;
  for (const base of bases.every((each) => each === read) ? [] : bases) {
    const since = await changeSince(base, facts, signal);
    change = change ? joined(change, since) : since;
  }
  const merged = await source.isAncestor(sha, await source.head(signal), signal);
  const { hold } = serviceState(facts.state, facts.run.service);
  const precedesHold = !!hold && hold.sha !== sha && (await source.isAncestor(sha, hold.sha, signal));
  const repeat = rollbackTo === sha || state.verified.some((version) => version.sha === sha);
  const fallback = rollbackTo ? `the rollback target is ${short(rollbackTo)}` : 'there is nothing to fall back on';
  return {
    ok: true,
    result: 'ready',
    summary: `${describe(environment, reading)}${drifted ? ', which Belay did not put there' : ''}; ${fallback}`,
    detail: {
      ...reading,
      merged,
      precedesHold,
      rollbackTo,
      unverified: state.unverified,
      drifted,
      descends,
      repeat,
      change,
    },
  };
}
