import { defineConfig } from 'vitest/config';

// These replace modules or globals, so each needs a process of its own. The rest share theirs, which saves a third.
const isolated = [
  'test/support/clock.test.ts',
  'test/cloud-client/transport/axios-send.test.ts',
  'test/driver/options/effects.test.ts',
  'test/rpc/{host,plugin}.test.ts',
  'test/service/serve.test.ts',
];

// The simulations make much short-lived garbage. On two cores, V8's collector threads and deep inlining cost more than they save.
const execArgv = [
  '--min-semi-space-size=64',
  '--max-semi-space-size=64',
  '--single-threaded-gc',
  '--max-inlined-bytecode-size-cumulative=200',
];

// Several tests wait for real processes, so one more worker than a small computer has cores keeps it busy.
const common = { testTimeout: 60_000, hookTimeout: 60_000, maxWorkers: 3, execArgv };

export default defineConfig({
  test: {
    globalSetup: ['test/support/built.ts'],
    projects: [
      {
        test: {
          ...common,
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: isolated,
          isolate: false,
        },
      },
      { test: { ...common, name: 'isolated', include: isolated } },
    ],
  },
});
