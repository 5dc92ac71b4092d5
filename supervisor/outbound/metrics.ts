import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Run } from '../../domain/run.ts';
import { haltOver } from '../../domain/state.ts';
import { runView } from '../../domain/views.ts';
import type { Supervisor } from '../supervisor.ts';

/** Counts and states only: no title, commit or reason. */
export function createMetrics({ config, ledger, terms }: Supervisor, problems: () => string[]): () => Promise<string> {
  const registry = new Registry();
  const named = (name: string, help: string, ...labelNames: string[]) => ({
    name: `belay_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const runs = new Counter(named('runs_total', 'Runs that have ended.', 'service', 'status'));
  const actions = new Counter(
    named('actions_total', 'Actions that finished or were refused.', 'service', 'action', 'result'),
  );
  const seconds = new Histogram({
    ...named('run_duration_seconds', 'From admission to end.', 'service'),
    buckets: [1, 10, 60, 300, 900, 3600, 14_400, 86_400],
  });
  const open = new Gauge(named('open_runs', 'Runs that have not ended.', 'service', 'status'));
  const rung = new Gauge(named('rung', 'The rung in force: 1 is hitl, 4 is afk.', 'service'));
  const halted = new Gauge(named('halted', 'Whether the service is halted.', 'service'));
  const unsent = new Gauge(named('unsent_messages', 'Messages that some sink has not accepted yet.'));
  const healthy = new Gauge(named('healthy', 'What /healthz says.'));

  ledger.on('written', (entries, after) => {
    for (const { event, at } of entries) {
      if (event.type !== 'run.ended' && event.type !== 'action.finished' && event.type !== 'action.refused') continue;
      const run = after.get('run', event.run) as Run;
      const { service } = run;
      if (event.type === 'run.ended') {
        runs.inc({ service, status: event.status });
        seconds.observe({ service }, (at - run.admittedAt) / 1000);
      } else {
        const { action, effect, finding } = run.actions.find(({ id }) => id === event.id) ?? {};
        // A refused action's name is the agent's own invention, and would make labels without end.
        actions.inc({ service, action: effect ? action?.name : 'any', result: finding?.result });
      }
    }
  });

  return () => {
    open.reset();
    for (const run of ledger.all('run')) open.inc({ service: run.service, status: runView(run).status });
    for (const service of config.services.keys()) {
      rung.set({ service }, terms.trust(service, ledger).rung);
      halted.set({ service }, Number(haltOver(ledger, service) !== undefined));
    }
    unsent.set(ledger.all('message').length);
    healthy.set(Number(problems().length === 0));
    return registry.metrics();
  };
}
