import { distinct, type PullRequest } from '../../../activities/forges/forge.ts';
import type { Commit } from '../../../activities/git/source.ts';
import type { Config, ServiceConfig } from '../../../domain/config.ts';
import { InputError } from '../../../domain/errors.ts';
import {
  type Progress,
  progressOf,
  type ReleaseTask,
  type Stage,
  type StageProgress,
  UNTOUCHED,
} from '../../../domain/release.ts';
import type { Finding, Run } from '../../../domain/run.ts';
import type { TriagedTest } from '../../../domain/run-detail.ts';
import {
  type EnvironmentState,
  environmentState,
  type State,
  type Tally,
  type TestTally,
} from '../../../domain/state.ts';
import type { Policy } from '../../../policies/rules.ts';
import type { Site, World } from './world.ts';

/** Everything between a live version and the candidate. */
export interface Change {
  base?: string;
  commits: Commit[];
  /** Those of the main line that touch this service. Read only if other services share the merge. */
  own: string[];
  files: string[];
  migrations: string[];
  judges: string[];
  pullRequests: PullRequest[];
  /** Commits that came by no merged pull request. Without a forge, none is known. */
  unreviewed: string[];
}

/** The tests that have failed on the candidate, and how they have fared. */
export interface Trial {
  suspects: { name: string; title: string; tally: Tally }[];
  /** The most tests that any run had. */
  ran: number;
  /** Some run is known to have reached the last test. */
  isWhole: boolean;
}

/** Any finding may say what it saw running. */
export interface Sighting {
  running?: string | null;
  /** `running` is a commit of this repository. */
  known?: boolean;
  /** The commit whose scripts said so. */
  scriptsFrom?: string;
}

/** What each action leaves in the ledger beyond its summary. */
export interface Details {
  'change.read': Change & Sighting & { merged: boolean };
  'ci.check': { overtakes: string[] };
  'manifest.check': { forms: string[] };
  inspect: Sighting & {
    rollbackTo?: string;
    unverified?: string;
    drifted: boolean;
    descends: boolean;
    merged: boolean;
    /** It is older than the commit that is marked bad, so releasing it settles nothing. */
    precedesHold: boolean;
    /** This commit has been verified here before. */
    repeat: boolean;
    /** Given if this environment's change is not the one read for the run. */
    change?: Change;
  };
  /** `retried` passed, but only at a later try of the test runner's own. */
  smoke: Trial & { retried: TestTally };
  triage: Trial & { judged?: TriagedTest[] };
  canary: { failed: number };
  control: { sha: string; tests: TestTally };
  restore: Sighting & { to?: string };
}

export interface Setup {
  config: Config;
  policy: Policy;
  worldOf(service: string): World;
}

/** What the supervisor has itself recorded for one run. */
export class Facts {
  readonly service: ServiceConfig | undefined;
  readonly task: ReleaseTask;
  readonly progress: Progress;

  constructor(
    readonly setup: Setup,
    readonly run: Run,
    readonly state: State,
  ) {
    this.service = setup.config.services.get(run.service);
    const stages = (this.service?.environments ?? []).map(
      ({ name, production, canary, manifest, target, smoke, watch }): Stage => {
        return {
          name,
          production,
          canary: !!canary,
          manifest: !manifest ? 'none' : target.kind === 'gitops' ? 'is-the-deploy' : 'own-step',
          smoke: !!smoke,
          watch: !!watch,
          observed: run.kind === 'observe',
        };
      },
    );
    this.task = { service: run.service, sha: run.sha, stages };
    const history = run.actions.flatMap(({ action, finding }) => (finding ? [{ action, observation: finding }] : []));
    this.progress = progressOf(this.task, history);
  }

  get world(): World {
    return this.setup.worldOf(this.run.service);
  }

  site(name: string): Site {
    const site = this.world.sites.find(({ config }) => config.name === name);
    if (!site) throw new InputError(`belay.yaml no longer has the environment ${name}`);
    return site;
  }

  stage(name: string): StageProgress {
    return this.progress.stages.get(name) ?? UNTOUCHED;
  }

  environment(name: string): EnvironmentState {
    return environmentState(this.state, this.run.service, name);
  }

  isProduction(name: string): boolean {
    return this.task.stages.find((stage) => stage.name === name)?.production ?? true;
  }

  /** From the latest action of this name that got as far as a detail. */
  detail<Name extends keyof Details>(name: Name, environment?: string): Details[Name] | undefined {
    const isComplete = ({ ok, result }: Finding) =>
      ok || ['failed', 'thin', 'regression', 'undecided'].includes(result);
    const record = this.run.actions.findLast(
      ({ action, finding }) =>
        action.name === name && action.input.environment === environment && finding?.detail && isComplete(finding),
    );
    return record?.finding?.detail as Details[Name] | undefined;
  }

  /** The run's change, or an environment's own if that is on another version by now. */
  changeFor(environment?: string): Change {
    const whole: Change = this.detail('change.read') ?? {
      commits: [],
      own: [],
      files: [],
      migrations: [],
      judges: [],
      pullRequests: [],
      unreviewed: [],
    };
    const own = environment === undefined ? undefined : this.detail('inspect', environment)?.change;
    return own ?? whole;
  }
}

export function joined(first: Change, second: Change): Change {
  const both = (key: 'own' | 'files' | 'migrations' | 'judges' | 'unreviewed') => [
    ...new Set([...first[key], ...second[key]]),
  ];
  const commits = new Map([...first.commits, ...second.commits].map((commit) => [commit.sha, commit]));
  return {
    base: first.base,
    commits: [...commits.values()],
    own: both('own'),
    files: both('files'),
    migrations: both('migrations'),
    judges: both('judges'),
    unreviewed: both('unreviewed'),
    pullRequests: distinct([...first.pullRequests, ...second.pullRequests]),
  };
}
