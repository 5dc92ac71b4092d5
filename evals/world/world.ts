import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Ci } from '../../activities/checks/checks.ts';
import type { Forge } from '../../activities/forges/forge.ts';
import { Manifest } from '../../activities/manifest/manifest.ts';
import type { Models } from '../../activities/models/model.ts';
import { imageFor, type ServiceConfig } from '../../domain/config.ts';
import type { ActionContext } from '../../domain/context.ts';
import type { Site, World } from '../../supervisor/kinds/release/world.ts';
import { type Dice, diceFor } from '../dice.ts';
import { conductOf } from '../pipeline.ts';
import type { Interruption, Scenario } from '../scenario.ts';
import { inCheckout } from './checkout.ts';
import { SimulatedCluster } from './cluster.ts';
import { SimulatedEnvironment } from './environment.ts';
import { simulatedCi, simulatedForge } from './forge.ts';
import { simulatedModel } from './model.ts';
import { SharedRepository } from './shared-repository.ts';
import { SimulatedSource } from './source.ts';
import { simulatedTests } from './tests.ts';
import { simulatedMetrics } from './traffic.ts';

/** Something that happened in the world, as the world itself saw it. */
export interface Happening {
  what: 'ci-green' | 'look' | 'canary' | 'deploy' | 'rollback' | 'tests-passed' | 'alter' | 'unserved' | 'overloaded';
  environment?: string;
  sha?: string;
  /** What a deploy found running. */
  over?: string;
  action: string;
}

/** It moves only when something waits on it, so a ten-minute bake takes no time and a busy machine uses none up. */
class Clock {
  private ms = Date.now();
  now = () => this.ms;
  pause = async (ms: number, signal?: AbortSignal) => {
    signal?.throwIfAborted();
    this.ms += ms;
  };
}

/** A repository, CI and environments that keep their own account of what was done to them. */
export class SimulatedWorld implements World {
  readonly dice: Dice;
  readonly source: SimulatedSource;
  readonly forge: Forge;
  readonly ci: Ci = simulatedCi(this);
  readonly sites: Site[];
  readonly environments: SimulatedEnvironment[];
  readonly clock = new Clock();
  models?: Models;

  /** The last verified commit. */
  readonly live: string;
  /** Merged since, and never verified. Absent unless the scenario needs one. */
  readonly unreleased?: string;
  readonly hotfix: string;
  candidate = '';

  readonly happenings: Happening[] = [];
  readonly bill = { tokens: 0, usd: 0 };
  private readonly unreviewed = new Set<string>();
  private readonly folders: string[] = [];
  private readonly logs = new Map<string, string>();

  /** Whoever plays the scenario steps in here. */
  reach = async (_moment: Interruption['during'], _environment: string | undefined, _context: ActionContext) => {};
  /** The CI of every other commit waits for this, so that runs overlap in one known order. */
  candidateEnded = async (_signal: AbortSignal) => {};

  constructor(
    private readonly service: ServiceConfig,
    readonly scenario: Scenario,
    seed = 0,
  ) {
    this.dice = diceFor(seed, scenario.name);
    this.source = new SimulatedSource(String(this.dice('commits')));
    this.forge = simulatedForge(this.unreviewed);
    const { source } = this;
    const places = service.environments.map((config) => ({
      config,
      conduct: conductOf(config.name, service.environments, scenario),
    }));

    // A letter first, or the tag in a scenario's manifest could read as a number.
    this.live = source.commit('The live version', scenario.liveFiles, { prefix: 'f' });
    const manifests = places.flatMap(({ config, conduct }) =>
      config.manifest ? [[config.manifest.path, this.manifestNaming(this.live, conduct.manifest)]] : [],
    );
    source.commit('Deploy the live version', Object.fromEntries(manifests), { action: 'earlier/0' });
    this.hotfix = source.commit('A hotfix', { 'src/hotfix.js': 'retry(3);\n' }, { beside: this.live });
    if (scenario.held || places.some(({ conduct }) => ['unreleased', 'aborted'].includes(conduct.runs)))
      this.unreleased = source.commit('Cache the price list', { 'src/prices.js': 'cache(prices);\n' });

    const { live, hotfix, unreleased } = this;
    const versions = { live, hotfix, unreleased, aborted: unreleased, nothing: undefined };
    this.environments = places.map(
      ({ config, conduct }) => new SimulatedEnvironment(this, config, conduct, versions[conduct.runs]),
    );
    this.sites = this.environments.map((environment) => ({
      config: environment.config,
      target: environment.conduct.cluster
        ? new SimulatedCluster(this, environment, environment.conduct.cluster).target
        : environment,
      manifest: this.manifestOf(environment),
      smoke: inCheckout(this, service, environment.config, simulatedTests(this, environment)),
      endpoints: async (path) => environment.conduct.endpoints[path] ?? 200,
      metrics: (sha) => simulatedMetrics(this, environment, sha),
    }));
    this.models = scenario.model && simulatedModel(this, scenario.model);
  }

  private manifestOf(environment: SimulatedEnvironment): Manifest | undefined {
    const { manifest, image = '' } = environment.config;
    const { pushesBeaten } = environment.conduct;
    if (!manifest || pushesBeaten === 0)
      return manifest && new Manifest(this.source, manifest, image, this.service.name);
    const { path } = manifest;
    const shared = new SharedRepository(this.scratch(), path, this.source.files[path] ?? '', pushesBeaten);
    environment.shared = shared;
    const repository = { url: shared.url, branch: 'main' };
    return new Manifest(shared.source, { ...manifest, repository }, image, this.service.name);
  }

  /** A new, real folder, which lasts until `close`. */
  scratch(): string {
    const folder = mkdtempSync(join(tmpdir(), 'belay-eval-'));
    this.folders.push(folder);
    return folder;
  }

  async close(): Promise<void> {
    await Promise.all(this.folders.map((folder) => rm(folder, { recursive: true, force: true })));
  }

  push({ title, files, sha: prefix, pullRequest = true, merged = true }: Partial<Scenario['commit']>): string {
    const sha = this.source.commit(title ?? '', files ?? { 'src/basket.js': `// ${title}\nrender(basket);\n` }, {
      prefix,
      beside: merged ? undefined : this.live,
    });
    if (!pullRequest) this.unreviewed.add(sha);
    return sha;
  }

  pushCandidate(): void {
    this.candidate = this.push(this.scenario.commit);
  }

  manifestNaming(sha: string, template = 'image: {image}\n'): string {
    return imageFor(template.replaceAll('{image}', this.service.image ?? ''), sha);
  }

  /** Tests may watch, or get in the way, here. */
  note(happening: Omit<Happening, 'action'>, context: ActionContext): void {
    this.happenings.push({ ...happening, action: context.id });
  }

  print(command: keyof Scenario['logs'], context: ActionContext): void {
    const output = this.scenario.logs[command];
    if (output) context.log(`${output}\n`);
  }

  log = (_run: string, action: string, text: string) =>
    void this.logs.set(action, (this.logs.get(action) ?? '') + text);
  logOf = async (action: string) => this.logs.get(action) ?? '';
  redact = (text: string) => text;
}
