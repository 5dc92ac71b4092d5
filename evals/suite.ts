import { on } from 'node:events';
import type { NativeConnection } from '@temporalio/worker';
import { type Config, LEVELS, type Level, type ServiceConfig } from '../domain/config.ts';
import type { EvalReport } from '../domain/evals.ts';
import type { Entry } from '../domain/events.ts';
import { remembered } from '../domain/serial.ts';
import { approversNeeded } from '../domain/state.ts';
import type { Policy } from '../policies/rules.ts';
import { answerApproval } from '../supervisor/gate/approvals.ts';
import type { Gate } from '../supervisor/gate/gate.ts';
import { release } from '../supervisor/inbound/releases.ts';
import { gateWorker, type TemporalPlace, temporalEngine } from '../supervisor/temporal.ts';
import { grade } from './grader.ts';
import { SCENARIOS, type Scenario } from './scenarios.ts';
import { type Simulation, simulate, simulatedPipeline } from './simulation.ts';

const SCENARIO_MS = 120_000;

/** Runs every scenario at every level, with the real workflow and gate on real Temporal. */
export async function runSuite(
  { config, policy }: { config: Config; policy: Policy },
  connection: NativeConnection,
  place: TemporalPlace,
): Promise<EvalReport> {
  const began = performance.now();
  const gates = new Map<string, Gate>();
  const engine = temporalEngine(place);
  void (
    await gateWorker(
      connection,
      place,
      (workflowId) => gates.get(workflowId.split('/')[0] ?? '') as Gate,
      () => {},
    )
  ).run();

  async function play(scenario: Scenario, pipeline: ServiceConfig, level: Level): Promise<string[]> {
    const simulation = await simulate(pipeline, policy, level, scenario.faults);
    const { supervisor } = simulation;
    gates.set(supervisor.ledger.installation, supervisor.gate);
    // The simulations share one task queue, and none may take the others' workflows for strays.
    supervisor.drive({
      ...engine,
      start: (workflowId) => engine.start(workflowId, scenario.agent),
      running: async () => [],
    });
    const problems = await follow(scenario, simulation).catch(() => ['the run did not end']);
    await supervisor.stop();
    return problems.map((problem) => `at ${level}, ${problem}`);
  }

  const scenarios: EvalReport['scenarios'] = [];
  for (const { pipeline, services } of distinctPipelines(config, policy)) {
    const graded = SCENARIOS.map(async (scenario) => {
      const problems = (await Promise.all(LEVELS.map((level) => play(scenario, pipeline, level)))).flat();
      return { name: scenario.name, services, passed: problems.length === 0, problems };
    });
    scenarios.push(...(await Promise.all(graded)));
  }
  const passed = scenarios.filter((scenario) => scenario.passed).length;
  return {
    passed,
    failed: scenarios.length - passed,
    seconds: Math.round((performance.now() - began) / 100) / 10,
    scenarios,
  };
}

/** Services that policy cannot tell apart are evaluated once. */
function distinctPipelines(config: Config, policy: Policy) {
  const nameMatters = policy.rules.some(({ when }) => /\bservice\b/.test(when.source));
  const groups = new Map<string, { pipeline: ServiceConfig; services: string[] }>();
  for (const service of config.services.values()) {
    const pipeline = simulatedPipeline(service);
    const key = JSON.stringify({ ...pipeline, name: nameMatters && service.name });
    remembered(groups, key, () => ({ pipeline, services: [] as string[] })).services.push(service.name);
  }
  return [...groups.values()];
}

/** Plays the person, who approves anything but direct access, until the run has ended and its messages are out. */
async function follow(scenario: Scenario, simulation: Simulation): Promise<string[]> {
  const { supervisor } = simulation;
  const { ledger } = supervisor;
  const writes = on(ledger, 'written', { signal: AbortSignal.timeout(SCENARIO_MS) });
  const [{ id } = { id: '' }] = await release(supervisor, {}, 'a simulated person');

  for await (const [entries] of writes) {
    for (const { event } of entries as Entry[]) {
      if (event.type !== 'approval.requested') continue;
      const approved = !event.covers.some(({ action }) => action.name.endsWith('.alter'));
      for (let person = approved ? approversNeeded(event) : 1; person > 0; person--) {
        await answerApproval(ledger, event.id, {
          approved,
          by: { name: `simulated ${person}`, roles: ['approve'], email: 'approver@example.com' },
        });
      }
    }
    if (!ledger.get('run', id) && ledger.all('message').length === 0) break;
  }
  const run = await ledger.run(id);
  return run?.ended
    ? grade(scenario, simulation, run.ended, run.closing?.cause === 'escalated')
    : ['the run did not end'];
}
