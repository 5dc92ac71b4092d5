import type { Workshop } from '../activities/coding/workshop.ts';
import type { Sink } from '../activities/notify/sink.ts';
import type { Decoy } from '../activities/process/decoy.ts';
import type { Origin } from '../domain/board.ts';
import { Coding, type CodingConfig, type Config } from '../domain/config.ts';
import { InputError } from '../domain/errors.ts';
import { serviceNamed } from '../domain/parse-config.ts';
import { remembered } from '../domain/serial.ts';
import { CODING, isCalled } from '../domain/standing.ts';
import type { Notice } from '../domain/state.ts';
import type { Policy } from '../policies/rules.ts';
import { authorityOver } from './gate/authority.ts';
import { Flights } from './gate/flights.ts';
import { Gate, workflowIdOf } from './gate/gate.ts';
import type { RunKind } from './gate/kind.ts';
import { type Output, Performer } from './gate/performer.ts';
import { Purse } from './gate/purse.ts';
import { Halts } from './halt/halts.ts';
import { backlogKind, taskKind } from './kinds/coding/coding.ts';
import { drillKind } from './kinds/drill.ts';
import { observeKind, type Ruler } from './kinds/release/observe.ts';
import { releaseKind } from './kinds/release/release.ts';
import { rollbackKind } from './kinds/release/rollback.ts';
import type { World } from './kinds/release/world.ts';
import { Glances } from './ladder/attention.ts';
import { Drills } from './ladder/drills.ts';
import { modelsOfCoding, recordMoves, shaped, shapeInConfig, sweepMoves } from './ladder/moves.ts';
import { sweepDigests } from './ladder/review.ts';
import type { Ledger } from './ledger/ledger.ts';
import { sweepEndings } from './sweeps/endings.ts';
import { sweepLapses } from './sweeps/lapses.ts';
import { sweepMessages } from './sweeps/messages.ts';
import type { Report, Sweep } from './sweeps/sweep.ts';
import { type Engine, sweepWorkflows } from './sweeps/workflows.ts';
import { type OwnersTerms, termsOf } from './terms.ts';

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
  openDecoy?(): Promise<Decoy>;
  openWorkshop?(origin: Origin): Promise<Workshop>;
}

/** The gate, the kill switch and the sweeps around one ledger. */
export class Supervisor {
  readonly config: Config;
  /** As configured, or else the defaults. */
  readonly coding: CodingConfig;
  readonly policy: Policy;
  readonly ledger: Ledger;
  readonly kinds: Record<string, RunKind>;
  readonly terms: OwnersTerms;
  readonly halts: Halts;
  readonly gate: Gate;
  readonly glances: Glances;
  readonly drills: Drills;
  readonly stopping: AbortSignal;
  /** By service. */
  readonly branchWatches = new Map<string, Sweep>();
  private readonly stopper = new AbortController();
  private readonly flights = new Flights();
  private readonly performer: Performer;
  private readonly workshops = new Map<string, Promise<Workshop>>();
  private driver?: Sweep;
  private readonly sweeps: Sweep[] = [];

  constructor(private readonly parts: Parts) {
    const { config, policy, ledger } = parts;
    this.config = config;
    this.coding = config.coding ?? Coding.parse({});
    this.policy = policy;
    this.ledger = ledger;
    this.stopping = this.stopper.signal;
    const setup = { config, policy, worldOf: this.worldOf };
    this.glances = new Glances(config, ledger.now);
    this.drills = new Drills(this, parts.openDecoy);
    this.kinds = {
      release: releaseKind(setup),
      observe: observeKind(releaseKind(setup), this.ifItWereARelease),
      rollback: rollbackKind(setup),
      drill: drillKind((run) => this.drills.decoys.get(run)),
    };
    this.terms = termsOf({ ...parts, coding: this.coding }, this.kinds);
    const forCoding = { config, ledger, purse: new Purse(ledger, this.terms), workshopAt: this.workshopAt };
    Object.assign(this.kinds, { backlog: backlogKind(forCoding), task: taskKind(forCoding) });
    this.performer = new Performer(ledger, this.terms, parts.output);
    this.halts = new Halts(ledger, this.flights, this.pageDirectly);
    this.gate = new Gate(ledger, this.terms, this.flights, this.performer, this.halts.holds);
  }

  worldOf = (service: string): World => {
    const world = this.parts.worlds.get(service);
    if (!world) throw new InputError(`belay.yaml no longer has the service ${service}`);
    return world;
  };

  workshopAt = (origin: Origin): Promise<Workshop> =>
    remembered(this.workshops, JSON.stringify(origin), async () => {
      if (!this.parts.openWorkshop) throw new InputError('This Belay cannot run a coding agent.');
      return this.parts.openWorkshop(origin);
    });

  /** Whatever has a place on the ladder: each service, and coding once it is configured or has been used. */
  get climbers(): string[] {
    const hasCoding = this.config.coding || this.ledger.get('service', CODING);
    return [...this.config.services.keys(), ...(hasCoding ? [CODING] : [])];
  }

  climberNamed(name: string): string {
    const isCoding = !this.config.services.has(name) && isCalled(CODING, name);
    return isCoding ? CODING : serviceNamed(this.config, name).name;
  }

  private ifItWereARelease: Ruler = (observed, action) => {
    const { terms, ledger } = this;
    const run = { ...observed, kind: 'release' };
    return authorityOver(terms, run, terms.kindOf(run).facts(run, ledger), ledger, ledger.now())(action);
  };

  /** Takes up the runs that the last supervisor left open, and starts all that needs no Temporal. */
  async start(): Promise<void> {
    const { ledger, terms, flights, performer, halts, pageDirectly } = this;
    await ledger.write((draft) => {
      for (const service of this.config.services.values()) draft.add(...shapeInConfig(draft, service));
      if (this.config.coding) draft.add(...shaped(draft, CODING, 'model', modelsOfCoding(this.coding)));
      recordMoves(this, draft);
      for (const { id: run, kind, service } of ledger.all('run').filter(({ closing }) => !closing)) {
        // A new workflow replans from the facts, so it does not matter which Belay started the old one.
        draft.add({ type: 'run.resumed', run });
        const { mode } = this.config.services.get(service) ?? {};
        const closing = { type: 'run.closing', run, cause: 'escalated', restore: true } as const;
        if (!this.climbers.includes(service)) draft.add({ ...closing, reason: `belay.yaml no longer has ${service}` });
        else if (mode === 'observe' && kind !== 'observe')
          draft.add({ ...closing, reason: `${service} is now only observed`, restore: false });
      }
    });
    const { sinks, report } = this.parts;
    // What was cut off, such as a canary that still has traffic, is seen to now and not when an agent next asks.
    for (const run of ledger.all('run')) this.gate.brief(workflowIdOf(ledger, run)).catch(() => {});
    this.keep(
      sweepEndings({ ledger, terms, flights, performer, halts, pageDirectly }, report),
      sweepLapses(ledger, terms, report),
      ...sweepMessages(ledger, sinks, report),
      sweepMoves(this, report),
      sweepDigests(this, report),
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
