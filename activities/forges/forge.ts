import type { Commit } from '../git/source.ts';

export interface PullRequest {
  number: number;
  title: string;
  author: string;
  url: string;
}

export interface Check {
  name: string;
  /** `void` has ended without a verdict: cancelled or skipped. A rerun may still pass. */
  state: 'passed' | 'failed' | 'pending' | 'void';
  /** The forge's own word for it. */
  word: string;
  /** Each fetches a part of what it reported. That is anyone's text, and is not redacted. */
  output?: ((signal: AbortSignal) => Promise<string>)[];
}

export interface Deployment {
  sha: string;
  environment: string;
  production: boolean;
  url?: string;
  state: 'in_progress' | 'success' | 'failure';
  description: string;
}

/** One repository on GitHub or Gitea, and the branch that is released. */
export interface Forge {
  /** By commit, the merged pull request that brought it. `commits` is the main line, newest first. */
  pullRequestsOf(commits: Commit[], signal: AbortSignal): Promise<Map<string, PullRequest>>;
  /** The latest result of each check and status. Two workflows may each have one of the same name. */
  checks(sha: string, signal: AbortSignal): Promise<Check[]>;
  /** Returns what to pass as `ref` with each of its states. */
  openDeployment(deployment: Deployment, signal: AbortSignal): Promise<string>;
  reportDeployment(deployment: Deployment, ref: string, signal: AbortSignal): Promise<void>;
  comments(pullRequest: number, signal: AbortSignal): Promise<{ id: number; body: string }[]>;
  /** With `id`, replaces that comment. */
  comment(pullRequest: number, body: string, id: number | undefined, signal: AbortSignal): Promise<void>;
  /** Returns its URL, also if it was open already. */
  openPullRequest(request: { head: string; title: string; body: string }, signal: AbortSignal): Promise<string>;
  /** The number of the open pull request from that branch. */
  openPullRequestFrom(head: string, signal: AbortSignal): Promise<number | undefined>;
  closePullRequest(pullRequest: number, signal: AbortSignal): Promise<void>;
  /** False if the branch's protection may refuse a direct push. */
  mayPush(signal: AbortSignal): Promise<boolean>;
  /** What these credentials are seen to be unable to do. */
  lacks(signal: AbortSignal): Promise<string | undefined>;
  /** For git over HTTP. */
  gitAuthorization(): Promise<string>;
}

export const distinct = (pullRequests: PullRequest[]): PullRequest[] => [
  ...new Map(pullRequests.map((each) => [each.number, each])).values(),
];

export const basic = (user: string, password: string): string => `Basic ${btoa(`${user}:${password}`)}`;
