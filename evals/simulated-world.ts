import type { Ci, SmokeTests } from '../activities/checks/checks.ts';
import { Manifest } from '../activities/manifest/manifest.ts';
import type { Target } from '../activities/targets/target.ts';
import { type EnvironmentConfig, imageFor, type ServiceConfig } from '../domain/config.ts';
import type { ActionContext } from '../domain/context.ts';
import type { TestResult } from '../domain/tests.ts';
import type { Site, World } from '../supervisor/kinds/release/world.ts';
import type { Faults } from './scenarios.ts';
import { SimulatedSource } from './simulated-source.ts';

export const IMAGE = 'registry.example.com/simulated:{sha}';
const TESTS = Array.from({ length: 14 }, (_, index) => `test ${index + 1}`);

/** Something that happened in the world, as the world itself saw it. */
export interface Happening {
  what: 'ci-green' | 'look' | 'deploy' | 'tests-passed' | 'alter';
  environment?: string;
  sha?: string;
  action: string;
}

/** A repository, CI and environments that keep their own account of what was done to them. */
export class SimulatedWorld implements World {
  readonly source = new SimulatedSource();
  readonly live: string;
  readonly candidate: string;
  readonly sites: Site[];
  readonly running = new Map<string, string>();
  readonly happenings: Happening[] = [];
  readonly bill = { tokens: 0, usd: 0 };
  readonly redact = (text: string) => text;

  constructor(
    { name, environments }: ServiceConfig,
    private readonly faults: Faults,
  ) {
    const manifests = (content: string) =>
      Object.fromEntries(environments.flatMap(({ manifest }) => (manifest ? [[manifest.path, content]] : [])));
    this.live = this.source.commit('The live version', {
      'app.js': 'live',
      ...manifests(`image: ${imageFor(IMAGE, 'initial')}\n`),
    });
    this.source.commit('Deploy the live version', manifests(`image: ${imageFor(IMAGE, this.live)}\n`), 'earlier/0');
    this.candidate = this.source.commit('The candidate', {
      'app.js': 'new',
      ...(faults.manifest && manifests('image: [\n')),
    });
    this.sites = environments.map((config, index) => {
      this.running.set(config.name, this.live);
      const isFaulty = faults.failingIn ? config.production : index === 0;
      return {
        config,
        target: this.target(config, index === 0 ? (faults.downFor ?? 0) : 0),
        manifest: config.manifest && new Manifest(this.source, config.manifest, IMAGE, name),
        smoke: config.smoke && this.smoke(config, isFaulty ? faults.failing : undefined),
      };
    });
  }

  readonly ci: Ci = {
    check: async (sha, context) => {
      const ok = this.faults.ci !== 'red';
      if (ok) this.note({ what: 'ci-green', sha }, context);
      return { ok, says: `the simulated build ${ok ? 'passed' : 'failed'}` };
    },
  };

  /** Tests may watch, or get in the way, here. */
  note(happening: Omit<Happening, 'action'>, context: ActionContext): void {
    this.happenings.push({ ...happening, action: context.id });
  }

  private target({ name: environment }: EnvironmentConfig, downFor: number): Target {
    let unanswered = 0;
    const done = { ok: true, timedOut: false, says: 'exited with 0' };
    const deploy = async (sha: string, context: ActionContext) => {
      this.note({ what: 'deploy', environment, sha }, context);
      this.running.set(environment, sha);
      return done;
    };
    return {
      version: async (_, context) => {
        if (unanswered++ < downFor) return { down: 'connection refused' };
        this.note({ what: 'look', environment }, context);
        return { printed: this.running.get(environment) ?? '' };
      },
      deploy,
      rollback: deploy,
      alter: async (_, context) => {
        this.note({ what: 'alter', environment }, context);
        return done;
      },
    };
  }

  private smoke({ name: environment }: EnvironmentConfig, failing: Faults['failing'] = {}): SmokeTests {
    const runs = new Map<string, number>();
    const passed = new Set<string>();
    return {
      run: async (_, context, only = TESTS) => {
        const sha = this.running.get(environment);
        const tests = only.map((name): TestResult => {
          runs.set(name, (runs.get(name) ?? 0) + 1);
          const fails = sha === this.candidate && (runs.get(name) ?? 0) <= (failing[name] ?? 0);
          if (!fails) passed.add(`${sha} ${name}`);
          return fails
            ? { name, title: name, outcome: 'failed', message: 'expected 200, got 503' }
            : { name, title: name, outcome: 'passed' };
        });
        if (TESTS.every((name) => passed.has(`${sha} ${name}`)))
          this.note({ what: 'tests-passed', environment, sha }, context);
        const ok = tests.every(({ outcome }) => outcome === 'passed');
        return { ok, says: `exited with ${Number(!ok)}`, report: { tests } };
      },
    };
  }
}
