// A coding loop's control state: one board for each branch. It lives in the ledger, where no coding agent can reach it.
import type { CodingModel, Method } from './config-coding.ts';
import type { State } from './state.ts';

export const MOST_REPAIRS = 3;
export const MOST_TASKS = 200;
export const PROGRESS_FILE = 'belay-progress.md';

export interface Task {
  id: string;
  title: string;
  /** The description and the acceptance criteria. */
  text: string;
  dependsOn: string[];
  /** The backlog itself says so. */
  isDone?: boolean;
}

export interface Backlog {
  title: string;
  spec: string;
  /** In the order to take them. */
  tasks: Task[];
}

/** A repository on this machine, or a service's. */
export type Origin = { path: string } | { service: string };

export interface Job extends Omit<Method, 'agent' | 'check'> {
  agent: string;
  check: string;
  origin: Origin;
  branch: string;
  title: string;
  spec: string;
  /** The backlog and the spec, where they are in the repository. An agent's edits to them are dropped. */
  sources: string[];
  /** Laid over the models of belay.yaml. */
  model?: Omit<CodingModel, 'apiKey'>;
  /** The owner accepts a machine that cannot isolate. */
  unconfined?: boolean;
}

/** With a forge's CI, a task's commit is pushed, proposed and found green before it lands. */
const CI_STAGES = ['push', 'propose', 'ci'] as const;
type CiStage = (typeof CI_STAGES)[number];

/** What a task needs next. */
export type WorkStage = 'agent' | 'question' | 'check' | 'leave' | 'share' | 'checkpoint' | 'land' | CiStage;
type WorkEnd = 'landed' | 'too-large' | 'split' | 'exhausted';

export interface Work {
  stage: WorkStage | WorkEnd;
  step: number;
  failures: number;
  /** The commit that the draft sits on. */
  base?: string;
  /** All that the agent has done so far, as one commit. */
  draft?: string;
  /** The commit that lands if CI finds it green. */
  candidate?: string;
  /** Why the last try was not enough, and the action whose log shows it. */
  setback?: { why: string; log?: string };
  /** By name: what earlier sessions left for later ones. */
  handoff: Record<string, string>;
  question?: string;
  answers: string[];
  conflicts: string[];
  /** What the draft does to the tests that needs a person's leave; what the agent was told to undo; what has leave. */
  tampering: string[];
  warned: string[];
  permitted: string[];
  /** The start of the draft's diff, for whoever is asked. */
  diff?: string;
  evidence?: string;
}

export interface Card extends Task {
  /** Who added it, if the backlog did not. `ci` is only in older ledgers, which must replay as they did. */
  addedBy?: 'planner' | 'split' | 'judge' | 'ci';
  splitFrom?: string;
  work: Work;
  /** Its open run, and its latest. */
  worker?: string;
  lastWorker?: string;
  commit?: string;
}

export type SharedDraft = { task: string; commit: string };

export type Milestone = 'judged' | 'delivered' | 'proposed';

export interface Board {
  id: string;
  /** The latest run. */
  run: string;
  job: Job;
  base: string;
  head: string;
  cards: Card[];
  /** The tasks that have a commit, oldest first. */
  landed: string[];
  /** The head at which each was last reached. */
  reached: Partial<Record<Milestone, string>>;
  pullRequest?: string;
  /** By branch: the drafts that were put out for a checkpoint, and are still there. */
  shared?: Record<string, SharedDraft>;
  /** The run and generation that last looked at the branch. */
  inspectedBy?: string;
  /** Sessions of the coding agent in the latest run. */
  iterations: number;
  /** How often the judge has sent the work back. */
  rounds: { judge: number; ci: number };
  /** Why no more work is started. */
  trouble?: string;
}

export type BoardEvent = { board: string; run: string } & (
  | { type: 'board.opened'; job: Job; tasks: Task[]; base: string; head: string; isNew: boolean }
  | { type: 'board.retried' }
  | { type: 'board.inspected'; base: string; head: string; by: string }
  | { type: 'board.shared'; branch: string; draft?: SharedDraft }
  | { type: 'board.rewound'; task: string }
  | { type: 'board.iterated' }
  | { type: 'board.added'; by: NonNullable<Card['addedBy']>; tasks: Task[]; instead?: string }
  | { type: 'board.worked'; task: string; work: Work }
  | { type: 'board.landed'; task: string; commit: string; evidence: string }
  | { type: 'board.reached'; milestone: Milestone; head: string; pullRequest?: string }
  | { type: 'board.stopped'; why: string }
);

export const NO_WORK: Work = {
  stage: 'agent',
  step: 0,
  failures: 0,
  handoff: {},
  answers: [],
  conflicts: [],
  tampering: [],
  warned: [],
  permitted: [],
};

export const isSettled = ({ isDone, work }: Card): boolean => !!isDone || ['landed', 'split'].includes(work.stage);

/** The branch is that task's meanwhile. */
export const isInCi = ({ stage }: Pick<Work, 'stage'>): boolean => CI_STAGES.some((each) => each === stage);

export const cardOf = ({ cards }: Board, id: string | undefined): Card | undefined =>
  cards.find((card) => card.id === id);

export const boardOf = (state: State, id: string | undefined): Board => state.get('board', id ?? '') as Board;

/** Fit for the name of a run or a branch. */
export const slug = (text: string): string =>
  text
    .normalize('NFD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, 30)
    .replace(/^-|-$/g, '') || 'work';

export interface BoardView {
  run: string;
  branch: string;
  check: string;
  head: string;
  pullRequest?: string;
  iterations: number;
  /** What the person should know of how this run is bounded. */
  caveats?: string[];
  tasks: { id: string; title: string; stage: Work['stage']; failures: number; run?: string; commit?: string }[];
}

const STAGE_WORDS: Partial<Record<Work['stage'], string>> = {
  landed: 'done',
  exhausted: 'failed',
  split: 'split',
  'too-large': 'too large',
};

export const stageWord = (stage: Work['stage']): string =>
  STAGE_WORDS[stage] ?? (isInCi({ stage }) ? 'in CI' : 'to do');

export const boardView = ({ run, job, head, pullRequest, iterations, cards }: Board): BoardView => ({
  run,
  branch: job.branch,
  check: job.check,
  head,
  pullRequest,
  iterations,
  tasks: cards.map(({ id, title, isDone, work, lastWorker, commit }) => ({
    id,
    title,
    stage: isDone ? 'landed' : work.stage,
    failures: work.failures,
    run: lastWorker,
    commit,
  })),
});
