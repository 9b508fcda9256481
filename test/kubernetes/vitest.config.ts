import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/kubernetes/*.check.ts'],
    globalSetup: ['test/support/built.ts', 'test/kubernetes/control-plane.ts'],
    // The files share one API server, and so one Lease.
    fileParallelism: false,
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 100 } },
  },
});
