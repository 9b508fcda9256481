import { defineConfig } from 'vitest/config';

const minute = 60_000;

export default defineConfig({
  test: {
    include: ['test/guest/*.check.ts'],
    globalSetup: ['test/support/built.ts'],
    // Each file boots one guest, on one emulated processor.
    maxWorkers: 4,
    // A guest on a busy computer is several times slower than on an idle one.
    testTimeout: 40 * minute,
    hookTimeout: 2 * minute,
    expect: { poll: { timeout: 5 * minute, interval: 1000 } },
  },
});
