import type { Entry } from '../../domain/events.ts';
import { FAINT, strengthOf } from '../../domain/fleet.ts';
import { standingOf, vigilOf } from '../../domain/standing.ts';
import {
  type EnvironmentState,
  environmentState,
  haltOver,
  hasDrifted,
  openRunsOf,
  type Run,
  serviceState,
} from '../../domain/state.ts';
import { type EnvironmentView, type RunStory, runView, type ServiceView, type TrustView } from '../../domain/views.ts';
import { foldRun } from '../ledger/history.ts';
import type { Supervisor } from '../supervisor.ts';
import { rollbackTarget } from './baselines.ts';
import { runNamed } from './releases.ts';
import { storyOf } from './story.ts';

/** Below the idle limits of proxies and clients. */
const LONG_POLL_MS = 20_000;

export async function status({ config, ledger, terms, branchWatches }: Supervisor): Promise<ServiceView[]> {
  const views: ServiceView[] = [];
  for (const { name: service, mode, environments } of config.services.values()) {
    const { hold, latest } = serviceState(ledger, service);
    const open = openRunsOf(ledger, service).map(runView);
    const halt = haltOver(ledger, service);
    views.push({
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
        };
      }),
      hold: hold ?? null,
      halt: halt ? { scope: halt.scope, by: halt.by, reason: halt.reason, at: halt.at } : null,
      runs: open.length > 0 || !latest ? open : await ledger.history.runs({ id: latest }),
      findings: ledger
        .all('finding')
        .map((finding) => ({ ...finding, strength: strengthOf(finding, ledger.now()) }))
        .filter(
          ({ scope, strength }) =>
            strength >= FAINT && environments.some((each) => (each.scope ?? each.name) === scope),
        )
        .map(({ about, scope, evidence, run, strength }) => ({ about, scope, evidence, run, strength })),
      problem: branchWatches.get(service)?.problem,
    });
  }
  return views;
}

function conditionOf(state: EnvironmentState, isObserved: boolean): EnvironmentView['state'] {
  if (hasDrifted(state)) return isObserved ? 'unverified' : 'drifted';
  if (state.unverified) return 'unverified';
  if (state.running === undefined) return 'unknown';
  return state.running === null ? 'empty' : state.verified.length > 0 ? 'verified' : 'unverified';
}

export const trust = ({ config, ledger, terms }: Supervisor): TrustView[] =>
  [...config.services.values()].map(({ name: service, mode = 'release' }) => {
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

async function storySince(supervisor: Supervisor, id: string, after: number): Promise<RunStory> {
  const entries = await supervisor.ledger.history.entries(id);
  const run: Run = foldRun(entries) ?? (await runNamed(supervisor, id));
  return { ...runView(run), spent: run.spent, story: storyOf(entries.filter(({ seq }) => seq > after)) };
}
