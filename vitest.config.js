import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** Long files that are small, and would otherwise be left running alone at the end. */
const FIRST = /e2e\/(ladder|chaos|prometheus)/;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => (FIRST.test(moduleId) ? 0 : moduleId.includes('e2e/') ? 1 : 2);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    // `.ci/run` checks `npm start` apart, with `--mode tour`.
    include: [mode === 'tour' ? 'test/tour/*.test.js' : 'test/{e2e,unit}/*.test.js'],
    globalSetup: 'test/support/shared-temporal.js',
    sequence: { sequencer: LongestFirst },
    testTimeout: 120_000,
    hookTimeout: 60_000,
    // Much of a test is waiting, so there are more of them than cores.
    maxWorkers: 3,
  },
}));
