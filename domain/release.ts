// How far a release has come. The playbook plans from this and the gate demands it, so the two cannot disagree.
import type { Step, Turn } from './protocol.ts';
import { short } from './text.ts';

export const PREPARATIONS = ['change.read', 'ci.check', 'manifest.check'] as const;
export type Preparation = (typeof PREPARATIONS)[number];
/** Reads that are no part of the pipeline. */
export const READINGS = ['diff.read', 'file.read', 'log.read'] as const;
export type Reading = (typeof READINGS)[number];
export type StageAction =
  'inspect' | 'canary' | 'manifest.update' | 'deploy' | 'follow' | 'confirm' | 'smoke' | 'triage' | 'control' | 'watch';

/** An environment, as far as the agent needs to know it. */
export interface Stage {
  name: string;
  production: boolean;
  canary: boolean;
  manifest: 'none' | 'own-step' | 'is-the-deploy';
  smoke: boolean;
  watch: boolean;
  /** The team's own pipeline deploys here, and Belay follows it. */
  observed?: boolean;
}

export interface ReleaseTask {
  service: string;
  sha: string;
  stages: Stage[];
  /** A model is there to be consulted. */
  model?: boolean;
  /** The environment in which the paths that it names are requested. */
  probeIn?: string;
}

export interface StageProgress {
  next: StageAction | 'verified';
  /** The manifest may name this commit. */
  edited: boolean;
  /** The environment may be running this commit. */
  deployed: boolean;
  /** A canary may have traffic. */
  shifted: boolean;
  /** A command was killed, so its work may go on elsewhere. */
  cutOff: boolean;
  /** It has had its one second try after an outage. */
  retried: boolean;
  failure?: Turn;
}

export interface Progress {
  toPrepare: Preparation[];
  stages: Map<string, StageProgress>;
  /** The result after which the release cannot succeed. */
  failure?: Turn;
}

export const UNTOUCHED: StageProgress = {
  next: 'inspect',
  edited: false,
  deployed: false,
  shifted: false,
  cutOff: false,
  retried: false,
};

export function progressOf({ stages }: ReleaseTask, history: readonly Turn[]): Progress {
  const hasManifest = stages.some(({ manifest }) => manifest !== 'none');
  const progress: Progress = {
    toPrepare: PREPARATIONS.filter((name) => name !== 'manifest.check' || hasManifest),
    stages: new Map(stages.map(({ name }) => [name, UNTOUCHED])),
  };
  for (const turn of history) {
    const { action, observation } = turn;
    if (observation.result === 'refused') continue;
    if (action.name === progress.toPrepare[0]) {
      if (observation.ok) progress.toPrepare.shift();
      else if (observation.result !== 'interrupted') progress.failure ??= turn;
    } else if (typeof action.input.environment === 'string') {
      const name = action.input.environment;
      // An environment taken out of the config in mid-run still counts as touched.
      const stage = stages.find((each) => each.name === name) ?? { ...UNCONFIGURED, name };
      const after = advance(stage, progress.stages.get(name) ?? UNTOUCHED, turn);
      progress.stages.set(name, after);
      progress.failure ??= after.failure;
    }
  }
  return progress;
}

const UNCONFIGURED = { production: true, canary: false, manifest: 'none' as const, smoke: false, watch: false };
const ORDER: StageAction[] = [
  'inspect',
  'canary',
  'manifest.update',
  'deploy',
  'follow',
  'confirm',
  'smoke',
  'triage',
  'control',
  'watch',
];

/** What follows `done` when all goes well. */
function following(stage: Stage, done: StageAction): StageProgress['next'] {
  if (done === 'control') return 'triage';
  const isObserved = !!stage.observed;
  const skipped: Record<string, boolean> = {
    canary: !stage.canary || isObserved,
    'manifest.update': stage.manifest !== 'own-step' || isObserved,
    deploy: isObserved,
    follow: !isObserved,
    smoke: !stage.smoke,
    triage: true,
    control: true,
    watch: !stage.watch,
  };
  return ORDER.slice(ORDER.indexOf(done) + 1).find((name) => !skipped[name]) ?? 'verified';
}

function advance(stage: Stage, before: StageProgress, turn: Turn): StageProgress {
  const { ok, result } = turn.observation;
  if (turn.action.name === 'restore') {
    return ok ? { ...UNTOUCHED, failure: before.failure } : { ...before, cutOff: result === 'interrupted' };
  }
  if (turn.action.name === 'withdraw') return { ...before, shifted: !ok };
  const name = ORDER.find((each) => each === turn.action.name);
  if (!name) return before;
  if (result === 'moved') return { ...before, next: 'inspect' };

  const after = {
    ...before,
    edited: before.edited || name === 'manifest.update',
    shifted: name === 'canary' ? !['promote', 'rollback', 'inconclusive'].includes(result) : before.shifted,
    deployed: before.deployed || name === 'deploy' || (name === 'follow' && ok),
    cutOff:
      name === 'deploy' || name === 'control'
        ? ['interrupted', 'timeout', 'unknown', 'error'].includes(result)
        : before.cutOff,
  };
  if (ok) return { ...after, next: following(stage, name) };
  if (result === 'interrupted') return { ...after, next: name === 'deploy' || name === 'canary' ? 'inspect' : name };
  if (name === 'smoke' && result === 'failed') return { ...after, next: 'triage' };
  if (name === 'triage' && result === 'thin') return { ...after, next: 'control' };
  // An outage before production is not the commit's fault: go back to the step that waits for the environment.
  if (result === 'down' && !stage.production && !before.retried && !['inspect', 'follow', 'confirm'].includes(name)) {
    return { ...after, retried: true, next: name === 'deploy' ? 'inspect' : 'confirm' };
  }
  return { ...after, failure: turn };
}

export const isComplete = ({ stages }: ReleaseTask, progress: Progress): boolean =>
  !progress.failure && stages.every(({ name }) => progress.stages.get(name)?.next === 'verified');

/** The steps from here to production, if all goes well. None after a failure. */
export function remainingSteps(task: ReleaseTask, progress: Progress): Step[] {
  if (progress.failure) return [];
  const sha = short(task.sha);
  const steps: Step[] = progress.toPrepare.map((name) => ({
    action: { name, input: {} },
    expects: EXPECTS[name](sha),
  }));
  for (const stage of task.stages) {
    for (let name = progress.stages.get(stage.name)?.next; name && name !== 'verified'; name = following(stage, name)) {
      steps.push({ action: { name, input: { environment: stage.name } }, expects: EXPECTS[name](sha) });
    }
  }
  return steps;
}

const EXPECTS: Record<Preparation | StageAction, (sha: string) => string> = {
  'change.read': (sha) => `the commits between the live version and ${sha} are known`,
  'ci.check': (sha) => `CI is green on ${sha}`,
  'manifest.check': () => 'every manifest can be edited',
  inspect: () => 'it answers and names its version',
  canary: () => 'the canary does no worse than the stable version',
  'manifest.update': (sha) => `the manifest names ${sha}`,
  deploy: () => 'the deploy succeeds',
  follow: (sha) => `the team's pipeline deploys ${sha}`,
  confirm: (sha) => `it runs ${sha}`,
  smoke: () => 'the smoke tests pass',
  triage: () => 'reruns show the failures to be flakes',
  control: () => 'the live version shows how often they fail anyway',
  watch: () => 'it stays healthy',
};
