import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/autoscaler/*.check.ts'],
    globalSetup: ['test/support/built.ts'],
    // Each test goes on from where the one before it left the cluster.
    bail: 1,
    fileParallelism: false,
    reporters: ['verbose'],
    testTimeout: 400_000,
    hookTimeout: 200_000,
    expect: { poll: { timeout: 180_000, interval: 500 } },
  },
});
