export type TestResult = {
  /** Identifies the test: the same in a whole run and in a rerun of this test alone. */
  name: string;
  /** The test's own name, without its class, suite or project. */
  title: string;
  outcome: 'passed' | 'failed' | 'skipped';
  /** Why it failed, or why an attempt did. */
  message?: string;
  /** Set on a pass that the reporter marked as retried. */
  failedAttempts?: number;
};
