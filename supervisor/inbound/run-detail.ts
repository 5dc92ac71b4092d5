import type { Entry } from '../../domain/events.ts';
import type { Run, Spend } from '../../domain/run.ts';
import type { PlannedStep, RunDetail } from '../../domain/run-detail.ts';
import { actionKey, openApproval } from '../../domain/state.ts';
import type { RunStory } from '../../domain/views.ts';
import { openApprovals } from '../gate/joint-approvals.ts';
import type { Supervisor } from '../supervisor.ts';
import { releasePanels } from './release-panels.ts';

/** What the run has done, as the ledger has it, and then what is left of the agent's latest plan. */
export function planOf(run: Run, entries: Entry[]): PlannedStep[] {
  const plannedAt = entries.findLastIndex(
    ({ event }) => event.type === 'agent.claimed' && event.claims.some(({ phase }) => phase === 'plan'),
  );
  const left = [...run.plan];
  for (const { event } of entries.slice(plannedAt + 1)) {
    if (event.type !== 'action.started') continue;
    const index = left.findIndex(({ action }) => actionKey(action) === actionKey(event.action));
    if (index >= 0) left.splice(index, 1);
  }
  const named = ({ name, input: { environment } }: Run['plan'][number]['action']) => ({
    name,
    environment: typeof environment === 'string' ? environment : undefined,
  });
  return [
    ...run.actions.map(({ action, finding }): PlannedStep => {
      return { ...named(action), state: !finding ? 'running' : finding.ok ? 'done' : 'failed' };
    }),
    ...left.map(({ action, expects }): PlannedStep => ({ ...named(action), state: 'planned', expects })),
  ];
}

function limitsOf({ terms }: Supervisor, { service }: Run): Spend | undefined {
  try {
    return terms.limits(service).budget.run;
  } catch {
    // The service has left belay.yaml, and its runs can still be read.
    return undefined;
  }
}

export function detailOf(supervisor: Supervisor, run: Run, entries: Entry[]): Omit<RunDetail, keyof RunStory> {
  const { ledger, policy } = supervisor;
  const open = openApproval(run);
  const reasons = [...policy.rules.map(({ reason }) => reason), ...run.approvals.flatMap(({ reasons }) => reasons)];
  return {
    plan: planOf(run, entries),
    limits: limitsOf(supervisor, run),
    rules: Object.fromEntries(reasons.map(({ rule, why }) => [rule, why])),
    approval: open && openApprovals(ledger).find(({ id }) => id === open.id || id === open.joint),
    ...releasePanels(supervisor, run, entries),
  };
}
