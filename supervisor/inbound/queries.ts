import type { Entry } from '../../domain/events.ts';
import { FAINT, strengthOf } from '../../domain/fleet.ts';
import type { Run } from '../../domain/run.ts';
import type { RunDetail } from '../../domain/run-detail.ts';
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
import { type EnvironmentView, haltView, type RunStory, runView, type ServiceView } from '../../domain/views.ts';
import { foldRun } from '../ledger/history.ts';
import type { Supervisor } from '../supervisor.ts';
import { rollbackTarget } from './baselines.ts';
import { runNamed } from './releases.ts';
import { detailOf } from './run-detail.ts';
import { storyOf } from './story.ts';

/** Below the idle limits of proxies and clients. */
const LONG_POLL_MS = 20_000;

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

/** With `after`, only the newer lines, waiting a while for one if the run is open. */
export async function story(supervisor: Supervisor, id: string, after?: number): Promise<RunStory> {
  const { ledger } = supervisor;
  let wake = () => {};
  const news = new Promise<void>((resolve) => {
    wake = resolve;
  });
  const onWritten = (entries: Entry[]) => entries.some(({ event }) => 'run' in event && event.run === id) && wake();
  const timer = setTimeout(wake, LONG_POLL_MS);
  ledger.on('written', onWritten);
  try {
    const view = await storySince(supervisor, id, after ?? 0);
    if (after === undefined || view.story.length > 0 || view.endedAt) return view;
    await news;
    return await storySince(supervisor, id, after);
  } finally {
    clearTimeout(timer);
    ledger.off('written', onWritten);
  }
}

async function historyOf(supervisor: Supervisor, id: string): Promise<[Run, Entry[]]> {
  const entries = await supervisor.ledger.history.entries(id);
  return [foldRun(entries) ?? (await runNamed(supervisor, id)), entries];
}

const told = (run: Run, entries: Entry[]): RunStory => ({ ...runView(run), spent: run.spent, story: storyOf(entries) });

async function storySince(supervisor: Supervisor, id: string, after: number): Promise<RunStory> {
  const [run, entries] = await historyOf(supervisor, id);
  const newer = entries.filter(({ seq }) => seq > after);
  return told(run, newer);
}

export async function detailedStory(supervisor: Supervisor, id: string): Promise<RunDetail> {
  const [run, entries] = await historyOf(supervisor, id);
  return { ...told(run, entries), ...detailOf(supervisor, run, entries) };
}
