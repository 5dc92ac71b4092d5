import type { Sink } from '../activities/notify/sink.ts';
import type { Config } from '../domain/config.ts';
import { InputError } from '../domain/errors.ts';
import { serviceNamed } from '../domain/parse-config.ts';
import { type Notice, type State, serviceState } from '../domain/state.ts';
import type { Policy } from '../policies/rules.ts';
import { type Trust, trustOf } from '../policies/trust.ts';
import { Flights } from './gate/flights.ts';
import { Gate, workflowIdOf } from './gate/gate.ts';
import type { RunKind, Terms } from './gate/kind.ts';
import { type Output, Performer } from './gate/performer.ts';
import { Halts } from './halt/halts.ts';
import { releaseKind } from './kinds/release/release.ts';
import { rollbackKind } from './kinds/release/rollback.ts';
import type { World } from './kinds/release/world.ts';
import type { Ledger } from './ledger/ledger.ts';
import { sweepEndings } from './sweeps/endings.ts';
import { sweepMessages } from './sweeps/messages.ts';
import type { Report, Sweep } from './sweeps/sweep.ts';
import { type Engine, sweepWorkflows } from './sweeps/workflows.ts';

export interface Parts {
  config: Config;
  policy: Policy;
  ledger: Ledger;
  worlds: Map<string, World>;
  sinks: Sink[];
  output: Output;
  /** By service: what the evals must have passed for. */
  fingerprints: Map<string, string>;
  isolated: boolean;
  report: Report;
}

/** The gate, the kill switch and the sweeps around one ledger. */
export class Supervisor {
  readonly config: Config;
  readonly policy: Policy;
  readonly ledger: Ledger;
  readonly kinds: Record<string, RunKind>;
  readonly terms: Omit<Terms, 'trust'> & { trust(service: string, state: State): Trust };
  readonly halts: Halts;
  readonly gate: Gate;
  readonly stopping: AbortSignal;
  /** By service. */
  readonly branchWatches = new Map<string, Sweep>();
  private readonly stopper = new AbortController();
  private readonly flights = new Flights();
  private readonly performer: Performer;
  private driver?: Sweep;
  private readonly sweeps: Sweep[] = [];

  constructor(private readonly parts: Parts) {
    const { config, policy, ledger, fingerprints, isolated } = parts;
    this.config = config;
    this.policy = policy;
    this.ledger = ledger;
    this.stopping = this.stopper.signal;
    const setup = { config, policy, worldOf: this.worldOf };
    this.kinds = { release: releaseKind(setup), rollback: rollbackKind(setup) };
    this.terms = {
      policy,
      concurrency: config.concurrency,
      kindOf: ({ kind }) => this.kinds[kind] as RunKind,
      limits(service) {
        const { budget, deadlines } = serviceNamed(config, service);
        return { budget, approvalMs: deadlines.approval };
      },
      trust(service, state) {
        const { record, evals } = serviceState(state, service);
        const configured = serviceNamed(config, service).autonomy;
        const fingerprint = fingerprints.get(service) ?? '';
        return trustOf({
          configured,
          required: config.trust,
          record,
          evals,
          fingerprint,
          contained: isolated || config.isolation === 'none',
        });
      },
    };
    this.performer = new Performer(ledger, this.terms, parts.output);
    this.halts = new Halts(ledger, this.flights, this.pageDirectly);
    this.gate = new Gate(ledger, this.terms, this.flights, this.performer, this.halts.holds);
  }

  worldOf = (service: string): World => {
    const world = this.parts.worlds.get(service);
    if (!world) throw new InputError(`belay.yaml no longer has the service ${service}`);
    return world;
  };

  /** Takes up the runs that the last supervisor left open, and starts all that needs no Temporal. */
  async start(): Promise<void> {
    const { ledger, terms, flights, performer, halts, pageDirectly } = this;
    await ledger.write((draft) => {
      for (const { id: run, service } of ledger.all('run').filter(({ closing }) => !closing)) {
        // A new workflow replans from the facts, so it does not matter which Belay started the old one.
        draft.add({ type: 'run.resumed', run });
        if (this.config.services.has(service)) continue;
        draft.add({
          type: 'run.closing',
          run,
          cause: 'escalated',
          reason: `belay.yaml no longer has ${service}`,
          restore: true,
        });
      }
    });
    const { sinks, report } = this.parts;
    // What was cut off, such as a canary that still has traffic, is seen to now and not when an agent next asks.
    for (const run of ledger.all('run')) this.gate.brief(workflowIdOf(ledger, run)).catch(() => {});
    this.keep(
      sweepEndings({ ledger, terms, flights, performer, halts, pageDirectly }, report),
      ...sweepMessages(ledger, sinks, report),
    );
  }

  drive(engine: Engine): void {
    this.driver = sweepWorkflows(this.ledger, this.halts, this.gate, engine, this.parts.report);
    this.keep(this.driver);
  }

  /** What keeps it from releasing. */
  problems(): string[] {
    return [
      (!this.driver || this.driver.problem) && 'Temporal does not answer',
      this.ledger.isFailing && 'the ledger cannot be written',
      [...this.branchWatches.values()].some(({ problem }) => problem) && 'a branch cannot be fetched',
    ].filter((problem) => typeof problem === 'string');
  }

  /** Starts the sweeps, and stops them with the supervisor. */
  keep(...sweeps: Sweep[]): void {
    this.sweeps.push(...sweeps);
    for (const sweep of sweeps) sweep.kick();
  }

  async stop(): Promise<void> {
    this.stopper.abort();
    await Promise.all([this.flights.close(), ...this.sweeps.map((sweep) => sweep.stop())]);
  }

  /** For when the ledger cannot be written: a page goes out all the same. */
  private pageDirectly = (notice: Notice): void => {
    const message = { ...notice, id: `unrecorded-${this.ledger.now()}`, at: this.ledger.now(), sentTo: [] };
    for (const sink of this.parts.sinks)
      sink.send(message, this.stopping).catch(() => this.parts.report(`${sink.name} refused a page`));
  };
}
