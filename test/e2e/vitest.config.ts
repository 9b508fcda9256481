import { defineConfig } from 'vitest/config';

// These start many processes and wait for them in real time, which takes too long for `npm test`.
export default defineConfig({
  test: {
    include: ['test/{e2e,cli}/*.check.ts'],
    globalSetup: ['test/support/built.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
