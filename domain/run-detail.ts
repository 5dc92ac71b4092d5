// All that the API tells of one run, beyond its story. A part is empty if the run has nothing of the kind.
import type { Comparison } from './canary.ts';
import type { Spend } from './run.ts';
import type { Tally } from './state.ts';
import type { ApprovalView, RunStory } from './views.ts';

export interface PlannedStep {
  name: string;
  environment?: string;
  state: 'done' | 'failed' | 'running' | 'planned';
  /** The agent's claim. */
  expects?: string;
}

export interface ChangeView {
  base?: string;
  commits: { sha: string; title: string; author: string }[];
  pullRequests: { number: number; title: string; url: string }[];
  files: { path: string; flag?: 'migration' | 'release script' }[];
  /** The lists above may be cut short. */
  totals: { commits: number; files: number };
}

/** The odds that a canary is bad. It is promoted only below one bound, and rolled back only above the other. */
export interface Odds {
  against: number;
  toPromote: number;
  toRollBack: number;
}

/** One look at a canary. The counts are of errors since the last look. */
export type CanaryPoint = Comparison & { seconds: number; weight: number; odds: Odds };

export interface CanaryView {
  action: string;
  environment: string;
  /** Absent while it runs. */
  result?: string;
  points: CanaryPoint[];
}

export interface TriagedTest {
  title: string;
  verdict: 'flaky' | 'regression' | 'undecided';
  candidate: Tally;
  control: Tally;
}

export interface RunDetail extends RunStory {
  plan: PlannedStep[];
  limits?: Spend;
  /** By name: why each rule that the story names says what it does. */
  rules: Record<string, string>;
  approval?: ApprovalView;
  change?: ChangeView;
  canaries: CanaryView[];
  triages: { action: string; environment: string; tests: TriagedTest[] }[];
  /** The actions that may have edited a manifest. */
  manifestEdits: string[];
  links: { environment: string; url: string }[];
}

export type ManifestDiff = { environment: string; path: string; diff: string };
export type LogTail = { output: string; isCut: boolean };
