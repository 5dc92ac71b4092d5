import { FAINT, strengthOf } from '../../domain/fleet.ts';
import type { Run } from '../../domain/run.ts';
import { standingOf, vigilOf } from '../../domain/standing.ts';
import {
  type EnvironmentState,
  environmentState,
  haltOver,
  hasDrifted,
  openApproval,
  openRunsOf,
  serviceState,
} from '../../domain/state.ts';
import type { TrustView } from '../../domain/trust-views.ts';
import { type EnvironmentView, haltView, runView, type ServiceView } from '../../domain/views.ts';
import type { Supervisor } from '../supervisor.ts';
import { rollbackTarget } from './baselines.ts';

export async function status({ config, climbers, ledger, terms, branchWatches }: Supervisor): Promise<ServiceView[]> {
  const ids = climbers.flatMap((name) => serviceState(ledger, name).latest ?? []);
  const latest = new Map((await ledger.history.runsNamed(ids)).map((run) => [run.service, run]));
  const findings = ledger
    .all('finding')
    .map((finding) => ({ ...finding, strength: strengthOf(finding, ledger.now()) }))
    .filter(({ strength }) => strength >= FAINT)
    .map(({ about, scope, evidence, run, strength }) => ({ about, scope, evidence, run, strength }));

  return climbers.map((service) => {
    const { mode, environments = [] } = config.services.get(service) ?? {};
    const open = openRunsOf(ledger, service);
    const halt = haltOver(ledger, service);
    const last = latest.get(service);
    return {
      service,
      level: terms.trust(service, ledger).effective,
      environments: environments.map(({ name, production, url }) => {
        const state = environmentState(ledger, service, name);
        return {
          name,
          production,
          url,
          live: state.running ?? null,
          state: conditionOf(state, mode === 'observe'),
          rollbackTarget: rollbackTarget(state) ?? null,
          incoming: incomingTo(name, open),
        };
      }),
      hold: serviceState(ledger, service).hold ?? null,
      halt: halt ? haltView(halt) : null,
      runs: open.length > 0 || !last ? open.map(runView) : [last],
      findings: findings.filter(({ scope }) => environments.some((each) => (each.scope ?? each.name) === scope)),
      problem: branchWatches.get(service)?.problem,
    };
  });
}

function incomingTo(environment: string, open: Run[]): EnvironmentView['incoming'] {
  for (const run of open) {
    const action = openApproval(run)?.covers[0]?.action ?? run.waiting?.action ?? run.actions.at(-1)?.action;
    if (action?.input.environment !== environment) continue;
    return { run: run.id, sha: run.restoreTo?.[environment] ?? run.sha, step: action.name, isWaiting: !!run.waiting };
  }
  return undefined;
}

function conditionOf(state: EnvironmentState, isObserved: boolean): EnvironmentView['state'] {
  if (hasDrifted(state)) return isObserved ? 'unverified' : 'drifted';
  if (state.unverified) return 'unverified';
  if (state.running === undefined) return 'unknown';
  return state.running === null ? 'empty' : state.verified.length > 0 ? 'verified' : 'unverified';
}

export const trust = ({ config, climbers, ledger, terms }: Supervisor): TrustView[] =>
  climbers.map((service) => {
    const { mode = 'release' } = config.services.get(service) ?? {};
    const { evals, moves } = standingOf(ledger, service);
    const lastEvals = evals && { passed: evals.passed, failed: evals.failed, failures: evals.failures, at: evals.at };
    return { service, mode, ...terms.trust(service, ledger), lastEvals, lastDrill: vigilOf(ledger).drills[0], moves };
  });
