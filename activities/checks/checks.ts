import type { ActionContext } from '../../domain/context.ts';
import type { TestResult } from '../../domain/tests.ts';

export interface Ci {
  /** Waits for CI on this commit, within its deadline. */
  check(sha: string, context: ActionContext): Promise<{ ok: boolean; says: string; isUndecided?: boolean }>;
}

export interface TestRun {
  /** The command itself succeeded. */
  ok: boolean;
  says: string;
  /** Absent if no report is configured. */
  report?: { tests: TestResult[] } | { unreadable: string };
}

export interface SmokeTests {
  /** `only` is a wish: the command may run more. */
  run(sha: string, context: ActionContext, only?: string[]): Promise<TestRun>;
}
