// How a release makes way for other services' releases, and what it tells them.
import type { Event } from '../../../domain/events.ts';
import { findingOn } from '../../../domain/fleet.ts';
import type { ActionRecord } from '../../../domain/run.ts';
import { openRunsOf, serviceState, type Tally } from '../../../domain/state.ts';
import type { Setting } from '../../gate/kind.ts';
import type { Facts, Trial } from './facts.ts';

/** About three failures within a few minutes. */
const TROUBLED = 2.5;
const TROUBLE_IN = ['canary', 'deploy', 'confirm', 'smoke', 'triage', 'watch'];

const configOf = ({ service }: Facts, environment: string) =>
  service?.environments.find(({ name }) => name === environment);

/** Environments of the same name are taken to be the same place, unless their `scope` says otherwise. */
export const scopeOf = (facts: Facts, environment: string): string =>
  configOf(facts, environment)?.scope ?? environment;

export const outageFound = (facts: Facts, environment: string, now: number) => {
  const finding = findingOn(facts.state, { about: 'down', scope: scopeOf(facts, environment) }, now);
  // A service does not wait on its own word.
  return finding?.service === facts.run.service ? undefined : finding;
};

export function makingWay(
  action: string,
  environment: string | undefined,
  facts: Facts,
  now: number,
): Pick<Setting, 'locks' | 'waitFor' | 'heldBy'> {
  if (environment === undefined) return { locks: [] };
  const { run, state } = facts;
  for (const name of facts.service?.after ?? []) {
    const { unreleased, latest } = serviceState(state, name);
    if (!unreleased?.some((at) => at <= run.admittedAt)) continue;
    if (openRunsOf(state, name).length > 0) return { locks: [], waitFor: `waiting for ${name}, which goes first` };
    return {
      locks: [],
      heldBy: `${name} goes first, and its newest change is not live (see ${latest}). Once it is released, run \`belay retry ${run.id}\``,
    };
  }

  const { edited, deployed } = facts.stage(environment);
  const scope = scopeOf(facts, environment);
  const outage = edited || deployed ? undefined : outageFound(facts, environment, now);
  const isSlowed = !edited && !deployed && findingOn(state, { about: 'trouble', scope }, now, TROUBLED);
  const locks = [
    configOf(facts, environment)?.lock ?? [],
    isSlowed ? `${scope}, which takes one release at a time after repeated trouble` : [],
  ].flat();
  // Looking before any change needs no lock. Testing after one does, also in a run that was halted and resumed.
  return {
    locks: action === 'inspect' && !deployed ? [] : locks,
    waitFor: outage && `waiting because ${outage.run} found that ${outage.evidence}`,
  };
}

const flakeTopic = (facts: Facts, environment: string, test: string) =>
  ({
    about: 'flaky',
    scope: scopeOf(facts, environment),
    subject: `${configOf(facts, environment)?.smoke?.run}: ${test}`,
  }) as const;

/** Another run's reruns of the same test count as a control. They never stand in for this candidate's own pass. */
export function flakeFound(facts: Facts, environment: string, test: string): Tally | undefined {
  const finding = findingOn(facts.state, flakeTopic(facts, environment, test), Date.now());
  return finding?.service === facts.run.service ? undefined : finding?.tally;
}

export function findingsFrom({ action, finding }: ActionRecord, environment: string, facts: Facts): Event[] {
  const scope = scopeOf(facts, environment);
  const by = { run: facts.run.id, service: facts.run.service, evidence: finding?.summary ?? '' };
  if (action.name === 'inspect' && finding?.ok && findingOn(facts.state, { about: 'down', scope }, 0, 0))
    return [{ type: 'finding.withdrawn', about: 'down', scope }];
  if (finding?.result === 'flaky') {
    return (finding.detail as Trial).suspects.map(({ name, tally }) => ({
      type: 'finding.recorded',
      ...flakeTopic(facts, environment, name),
      ...by,
      tally,
    }));
  }
  const isTrouble = TROUBLE_IN.includes(action.name) && facts.stage(environment).failure?.observation === finding;
  return finding && isTrouble ? [{ type: 'finding.recorded', about: 'trouble', scope, ...by }] : [];
}
