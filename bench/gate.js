// The real gate on a ledger file, with a simulated world so that only the decision is timed.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseConfig } from '../domain/parse-config.ts';
import { progressOf, remainingSteps } from '../domain/release.ts';
import { simulatedPipeline } from '../evals/pipeline.ts';
import { scenarioWith } from '../evals/scenario.ts';
import { supervise } from '../evals/simulation.ts';
import { SimulatedWorld } from '../evals/world/world.ts';
import { parsePolicy } from '../policies/rules.ts';
import { workflowIdOf } from '../supervisor/gate/gate.ts';
import { release } from '../supervisor/inbound/releases.ts';
import { openLedger } from '../supervisor/ledger/sqlite.ts';
import { figure } from './measure.js';

const RELEASES = 300;

export async function gate() {
  const folder = mkdtempSync(join(tmpdir(), 'belay-bench-'));
  const ledger = await openLedger(folder);
  const policy = parsePolicy(readFileSync('policies/shipped.yaml', 'utf8'), 'shipped');
  const service = {
    ...simulatedPipeline(parseConfig(readFileSync('examples/belay.yaml', 'utf8')).services.get('shop'), scenarioWith()),
    autonomy: 'on-rails',
  };
  service.budget.day.actions = Number.POSITIVE_INFINITY;
  const world = new SimulatedWorld(service, scenarioWith());
  const supervisor = await supervise({ world, service, messages: [] }, policy, ledger);
  await ledger.append({ type: 'service.evaluated', service: 'shop', fingerprint: 'simulated', passed: 1, failed: 0 });

  const samples = [];
  let began;
  ledger.on(
    'written',
    (entries) =>
      entries.some(({ event }) => event.type === 'action.started') && samples.push(performance.now() - began),
  );
  for (let index = 0; index < RELEASES; index++) {
    world.source.commit(`Change ${index}`, { 'app.js': String(index) });
    const [{ id }] = await release(supervisor, {}, 'the benchmark');
    const workflow = workflowIdOf(ledger, ledger.get('run', id));
    const { task } = await supervisor.gate.brief(workflow);
    const steps = remainingSteps(task, progressOf(task, []));
    for (const [step, { action }] of [...steps, { action: { name: 'done', input: {} } }].entries()) {
      const reflection = {
        phase: 'reflect',
        understanding: 'As expected.',
        confidence: 1,
        doubts: [],
        proposal: 'continue',
      };
      const claims =
        step === 0
          ? [{ phase: 'plan', steps }]
          : [reflection, { phase: 'decide', next: 'continue', why: 'the plan holds' }];
      began = performance.now();
      const reply = await supervisor.gate.propose(workflow, { step, action, claims });
      if (action.name !== 'done' && !reply.observation?.ok) throw new Error(`${action.name}: ${JSON.stringify(reply)}`);
    }
    while (ledger.get('run', id)) await new Promise(setImmediate);
  }
  await supervisor.stop();
  await ledger.close();
  rmSync(folder, { recursive: true });
  return [figure('Gate decision with its durable write', samples, { target: 2, judged: 0.99 })];
}
