import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.js'],
    globalSetup: 'test/support/shared-temporal.js',
    testTimeout: 120_000,
    hookTimeout: 60_000,
    // Much of a test is waiting, so there are more of them than cores.
    maxWorkers: 3,
  },
});
