import { z } from 'zod';
import type { Config, EnvironmentConfig, Level, ServiceConfig } from '../domain/config.ts';
import { TrustTerms } from '../domain/config-trust.ts';
import type { Event } from '../domain/events.ts';
import type { Message } from '../domain/state.ts';
import type { Policy } from '../policies/rules.ts';
import type { ActionDef } from '../supervisor/gate/kind.ts';
import type { Ledger } from '../supervisor/ledger/ledger.ts';
import { openLedgerInMemory } from '../supervisor/ledger/sqlite.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import type { Faults } from './scenarios.ts';
import { IMAGE, SimulatedWorld } from './simulated-world.ts';

const FINGERPRINT = 'simulated';
const DEADLINES = { outage: 150, rollout: 150, settle: 10 };

export interface Simulation {
  supervisor: Supervisor;
  world: SimulatedWorld;
  service: ServiceConfig;
  messages: Message[];
}

/** The user's pipeline, in fast time, with the staging, manifest and smoke tests that scenarios need. */
export function simulatedPipeline(service: ServiceConfig): ServiceConfig {
  const [first] = service.environments as [EnvironmentConfig];
  const needsStaging = first.production || service.environments.length === 1;
  const staging = {
    ...first,
    name: first.name === 'staging' ? 'pre-staging' : 'staging',
    production: false,
    watch: undefined,
  };
  const environments = [...(needsStaging ? [staging] : []), ...service.environments].map((environment, index, all) => ({
    name: environment.name,
    production: environment.production || (index === all.length - 1 && !all.some(({ production }) => production)),
    image: IMAGE,
    deadlines: DEADLINES,
    target: { kind: 'command' as const, deploy: 'simulated', version: 'simulated', env: [] },
    manifest:
      index === 0 || environment.manifest
        ? { path: `deploy/${environment.name}.yaml`, via: 'push' as const }
        : undefined,
    smoke: { run: 'simulated', env: [] },
    watch: environment.watch && { for: 10, every: 5 },
  }));
  const { name, budget, deadlines } = service;
  const repository = { url: 'simulated', branch: 'main' };
  return {
    name,
    budget,
    deadlines,
    environments,
    repository,
    autonomy: 'hitl',
    judges: [],
    after: [],
    ci: { run: 'simulated', env: [] },
  };
}

/** The real supervisor, on a ledger in memory, as if `level` had been earned. */
export async function simulate(
  pipeline: ServiceConfig,
  policy: Policy,
  level: Level,
  faults: Faults,
): Promise<Simulation> {
  const service = { ...pipeline, autonomy: level };
  const world = new SimulatedWorld(service, faults);
  const ledger = await openLedgerInMemory();
  const tests = Object.fromEntries((faults.flakyOnLive ?? []).map((name) => [name, { runs: 5, failures: 2 }]));
  await ledger.append(
    { type: 'drill.held', run: 'simulated', ok: true, ms: 0 },
    { type: 'service.evaluated', service: service.name, fingerprint: FINGERPRINT, passed: 1, failed: 0 },
    ...service.environments.map(
      ({ name }): Event => ({
        type: 'environment.verified',
        service: service.name,
        environment: name,
        sha: world.live,
        tests,
      }),
    ),
  );
  const messages: Message[] = [];
  return { world, service, messages, supervisor: await supervise({ world, service, messages }, policy, ledger) };
}

/** Calling this again on the same ledger is a restart. */
export async function supervise(
  { world, service, messages }: Omit<Simulation, 'supervisor'>,
  policy: Policy,
  ledger: Ledger,
): Promise<Supervisor> {
  const trust = TrustTerms.parse({ afk: { releases: 0 } });
  const config: Config = {
    autonomy: service.autonomy,
    trust,
    isolation: 'auto',
    notify: {},
    people: {},
    concurrency: 1,
    agents: 1,
    services: new Map([[service.name, service]]),
  };
  const supervisor = new Supervisor({
    config,
    // A freeze says when to release, not whether the agent can be trusted to.
    policy: { ...policy, calendar: [] },
    ledger,
    worlds: new Map([[service.name, world]]),
    sinks: [{ name: 'simulated', send: async (message) => void messages.push(message) }],
    output: { log() {}, redact: world.redact },
    fingerprints: new Map([[service.name, FINGERPRINT]]),
    isolated: true,
    report() {},
  });
  Object.assign(supervisor.kinds.release?.actions ?? {}, { think: simulatedModel(world, service) });
  await supervisor.start();
  return supervisor;
}

/** A model whose every call costs a good part of the run's budget. */
function simulatedModel({ bill }: SimulatedWorld, { budget }: ServiceConfig): ActionDef<unknown, { about: string }> {
  const cost = { tokens: Math.ceil(budget.run.tokens * 0.1) + 1, usd: budget.run.usd * 0.3 + 0.01 };
  return {
    input: z.strictObject({ about: z.string() }),
    effect: 'think',
    title: ({ about }) => `think about ${about}`,
    missing: () => [],
    cost: () => cost,
    async perform({ about }) {
      bill.tokens += cost.tokens;
      bill.usd += cost.usd;
      return { ok: true, result: 'thought', summary: `a new thought about ${about}`, cost };
    },
  };
}
