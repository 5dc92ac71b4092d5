// Everything outside that a coding run touches: real in `main/`, simulated in `evals/`. It reports and never judges.
import type { Job } from '../../domain/board.ts';
import type { ActionContext } from '../../domain/context.ts';
import type { Ci, TestRun } from '../checks/checks.ts';
import type { Forge } from '../forges/forge.ts';

/** The branches of the repository itself. */
export interface Branches {
  /** Brings Belay's copy up to date, and returns the commit that each is at. `start` may be on none of them. */
  fetch(signal?: AbortSignal, start?: string): Promise<Map<string, string>>;
  /** Forwards, or else only from the commit `replacing`. */
  move(branch: string, commit: string, replacing: string | undefined, signal: AbortSignal): Promise<void>;
  /** Only if it is still at `commit`. */
  remove(branch: string, commit: string, signal: AbortSignal): Promise<void>;
}

/** Belay's own copy of the repository, in which drafts and commits are made. */
export interface Drafts {
  isAncestor(older: string, newer: string, signal?: AbortSignal): Promise<boolean>;
  /** The commits after `from`, up to `to`, that Belay did not make. */
  byOthers(from: string, to: string, signal?: AbortSignal): Promise<string[]>;
  diff(from: string, to: string, signal: AbortSignal): Promise<string>;
  changes(from: string, to: string, signal: AbortSignal): Promise<FileChange[]>;
  text(commit: string, path: string, signal?: AbortSignal): Promise<string>;
  /** The draft as one commit on `onto`. Files that conflict hold git's markers. */
  rebase(draft: string, onto: string, signal: AbortSignal): Promise<{ draft: string; conflicts: string[] }>;
  /** The draft's files and `progress` as the progress file, as one commit on `parent`. */
  commit(
    parts: { draft: string; parent: string; message: string; progress: string },
    signal: AbortSignal,
  ): Promise<string>;
}

/** A side is absent where there is no such file, and empty for one that is not text or is too large. */
export interface FileChange {
  path: string;
  before?: string;
  after?: string;
}

export interface Usage {
  input: number;
  cached: number;
  /** Written to the provider's cache, which costs more than plain input. */
  stored: number;
  output: number;
}

export interface Session {
  job: Job;
  /** The first that has a model gets it. */
  roles: string[];
  task?: string;
  /** The agent starts on `from`, and what it leaves becomes one commit on `base`. */
  from: string;
  base: string;
  prompt: string;
  handoff: Record<string, string>;
  /** Throws if the budget has no room for a request of that size. */
  reserve(most: Usage, price: Prices, signal: AbortSignal): Promise<(usage?: Usage) => Promise<void>>;
}

export type Prices = { input: number; output: number; cached?: number } | undefined;

export interface SessionEnd {
  /** `unable`: the set-up, the program or the model's server failed, so the agent never had its chance. */
  ending: 'finished' | 'failed' | 'timed-out' | 'rate-limited' | 'unable';
  says: string;
  retryInMs?: number;
  /** The agent's own last message. */
  words: string;
  draft: string;
  handoff: Record<string, string>;
}

export interface Workshop {
  drafts: Drafts;
  branches: Branches;
  /** Where the drafts are on disk. Workshops on one repository share it. */
  store?: { folder: string; keepOnly(commits: string[], signal: AbortSignal): Promise<void> };
  /** The coding CLI to use if none is named. */
  installed?: string;
  /** What the owner should know of how such a job is bounded here. Throws if it cannot be run at all. */
  caveats(job: Job): string[];
  runAgent(session: Session, context: ActionContext): Promise<SessionEnd>;
  /** In a clean checkout that the agent has never touched. */
  check(job: Job, commit: string, context: ActionContext): Promise<TestRun>;
  forge?: Pick<Forge, 'openPullRequest'>;
  ci?: Ci;
  logOf(action: string): Promise<string>;
  redact(text: string): string;
}
