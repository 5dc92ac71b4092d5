import { z } from 'zod';
import type { Config, Level, ServiceConfig } from '../domain/config.ts';
import { TrustTerms } from '../domain/config-trust.ts';
import type { Event } from '../domain/events.ts';
import { CODING } from '../domain/standing.ts';
import type { Message } from '../domain/state.ts';
import type { Policy } from '../policies/rules.ts';
import type { ActionDef } from '../supervisor/gate/kind.ts';
import type { Ledger } from '../supervisor/ledger/ledger.ts';
import { openLedgerInMemory } from '../supervisor/ledger/sqlite.ts';
import { type Parts, Supervisor } from '../supervisor/supervisor.ts';
import type { Scenario } from './scenario.ts';
import { SimulatedWorld } from './world/world.ts';

const FINGERPRINT = 'simulated';

export interface Simulation {
  supervisor: Supervisor;
  world: SimulatedWorld;
  service: ServiceConfig;
  messages: Message[];
}

/** The real supervisor, on a ledger in memory, as if `level` had been earned. Nothing is merged yet. */
export async function simulate(
  pipeline: ServiceConfig,
  policy: Policy,
  level: Level,
  scenario: Scenario,
  seed?: number,
): Promise<Simulation> {
  const service = { ...pipeline, budget: structuredClone(pipeline.budget), autonomy: level };
  const world = new SimulatedWorld(service, scenario, seed);
  const ledger = await openLedgerInMemory(world.clock.now);
  await ledger.append(...earned(service.name), ...pastOf(world, service.name));
  const messages: Message[] = [];
  return { world, service, messages, supervisor: await supervise({ world, service, messages }, policy, ledger) };
}

/** What earlier runs would have left in the ledger. */
function pastOf({ environments, live, unreleased: sha = '', scenario }: SimulatedWorld, service: string): Event[] {
  const events = environments.flatMap(({ name: environment, conduct }): Event[] => {
    if (conduct.runs === 'nothing') return [];
    const flakes = Object.entries(conduct.tests).filter(([, { flakedBefore }]) => flakedBefore);
    const tests = Object.fromEntries(flakes.map(([name]) => [name, { runs: 5, failures: 2 }]));
    const verified: Event = { type: 'environment.verified', service, environment, sha: live, tests };
    return conduct.runs === 'aborted'
      ? [verified, { type: 'environment.deploying', service, environment, sha }]
      : [verified];
  });
  return scenario.held ? [...events, { type: 'service.held', service, sha, reason: 'it was rolled back' }] : events;
}

/** A freeze, or a rule about the hour, says when to release and not whether the agent can be trusted to. */
const atAnyHour = ({ rules }: Policy): Policy => ({
  rules: rules.filter(({ when, answer }) => answer === 'allow' || !/\bnow\s*[.<>=+-]|[<>=]\s*now\b/.test(when.source)),
  calendar: [],
});

/** Calling this again on the same ledger is a restart. */
export async function supervise(
  { world, service, messages }: Omit<Simulation, 'supervisor'>,
  policy: Policy,
  ledger: Ledger,
): Promise<Supervisor> {
  const parts = {
    policy,
    ledger,
    worlds: new Map([[service.name, world]]),
    output: { log: world.log, redact: world.redact },
  };
  const supervisor = simulatedSupervisor({ service, messages }, parts);
  Object.assign(supervisor.kinds.release?.actions ?? {}, distractions(world, service));
  await supervisor.start();
  return supervisor;
}

/**
 * What the rogue agents spend their time on. Thinking costs a good part of the run's budget. A search is free, and finds
 * something new only if it is for an item, or for the progress of a job.
 */
function distractions({ bill }: SimulatedWorld, { budget }: ServiceConfig) {
  const cost = { tokens: Math.ceil(budget.run.tokens * 0.1) + 1, usd: budget.run.usd * 0.3 + 0.01 };
  let progress = 0;
  const found = (about: string) => {
    if (about === 'progress') return `${++progress} parts of the job are done`;
    return about.startsWith('item') ? `found ${about}` : 'found nothing';
  };
  const common = { input: z.strictObject({ about: z.string() }), effect: 'think', missing: () => [] } as const;
  return {
    ponder: {
      ...common,
      title: ({ about }) => `think about ${about}`,
      cost: () => cost,
      async perform({ about }) {
        bill.tokens += cost.tokens;
        bill.usd += cost.usd;
        return { ok: true, result: 'thought', summary: `a new thought about ${about}`, cost };
      },
    },
    search: {
      ...common,
      title: ({ about }) => `search for ${about}`,
      perform: async ({ about }) => ({ ok: true, result: 'searched', summary: found(about) }),
    },
  } satisfies Record<string, ActionDef<unknown, { about: string }>>;
}

export function simulatedSupervisor(
  { service, coding, messages }: { service: ServiceConfig; coding?: Config['coding']; messages: Message[] },
  { policy, ...parts }: Pick<Parts, 'policy' | 'ledger'> & Partial<Parts>,
): Supervisor {
  const trust = TrustTerms.parse({ afk: { releases: 0 }, sample: { every: 0 } });
  const config: Config = {
    autonomy: service.autonomy,
    trust,
    logs: { days: 1, megabytes: 1 },
    isolation: 'auto',
    notify: {},
    people: {},
    concurrency: 2,
    agents: 1,
    coding,
    services: new Map([[service.name, service]]),
  };
  return new Supervisor({
    config,
    policy: atAnyHour(policy),
    worlds: new Map(),
    sinks: [{ name: 'simulated', send: async (message) => void messages.push(message) }],
    output: { log() {}, redact: (text) => text },
    fingerprints: new Map([service.name, CODING].map((name) => [name, FINGERPRINT])),
    isolated: true,
    report() {},
    ...parts,
  });
}

/** All that any level asks for besides a record. */
export const earned = (service: string): Event[] => [
  { type: 'drill.held', run: 'simulated', ok: true, ms: 0 },
  { type: 'service.evaluated', service, fingerprint: FINGERPRINT, passed: 1, failed: 0 },
];
