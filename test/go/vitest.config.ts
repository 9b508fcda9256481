import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: { include: ['test/go/*.check.ts'], globalSetup: ['test/support/built.ts'], testTimeout: 120_000 },
});
