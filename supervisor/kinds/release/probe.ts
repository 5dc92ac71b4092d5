// The checks that a model names. A result can make the gate ask, and is evidence for nothing.
import { isPlainPath } from '../../../activities/checks/endpoints.ts';
import { PROBE } from '../../../domain/names.ts';
import { pathsToCheck } from '../../../domain/probes.ts';
import type { Reason, Run } from '../../../domain/run.ts';
import { count } from '../../../domain/text.ts';
import type { ActionDef } from '../../gate/kind.ts';
import { inEnvironment } from './define.ts';
import type { Facts } from './facts.ts';

/** The last environment before production that has an address. */
export function placeToProbe({ task: { stages }, world }: Facts): string | undefined {
  const production = stages.findIndex(({ production }) => production);
  const hasAddress = (name: string) => world.sites.some(({ config, endpoints }) => config.name === name && endpoints);
  return stages.slice(0, Math.max(0, production)).findLast(({ name }) => hasAddress(name))?.name;
}

export const probe: ActionDef<Facts, { environment: string }> = {
  ...inEnvironment({
    effect: 'read',
    title: (environment) => `request the model's paths in ${environment}`,
    async perform(environment, facts, { signal }) {
      // From the ledger, so that the agent has no say in them.
      const named = pathsToCheck(facts.run.actions.map(({ finding }) => finding));
      const paths = named.filter(isPlainPath);
      const statuses = await Promise.all(paths.map((path) => facts.site(environment).endpoints?.(path, signal)));
      // A 404 may be only a wrong guess, and a 401 a page that wants a login. The model is left to judge those.
      const ok = statuses.every((status) => status && status < 500);
      const told = paths.map((path, index) => `GET ${path} gave ${statuses[index] ?? 'no answer'}`);
      if (paths.length < named.length) told.push(`${count(named.length - paths.length, 'unsafe path')} left out`);
      return { ok, result: ok ? 'probed' : 'unwell', summary: `in ${environment}, ${told.join('; ') || 'no path'}` };
    },
  }),
  missing({ environment }, facts) {
    if (environment !== placeToProbe(facts))
      return ['only the last environment before production with a url is probed'];
    return facts.stage(environment).next === 'verified' ? [] : [`${environment} is not verified yet`];
  },
};

/** Neither a better second try nor a confident model takes it back. */
export function failedProbes({ actions }: Run): Reason[] {
  const failed = actions.find(({ action, finding }) => action.name === PROBE && finding?.result === 'unwell');
  return failed
    ? [{ rule: 'probe-failed', why: `a check that the model named failed: ${failed.finding?.summary}` }]
    : [];
}
