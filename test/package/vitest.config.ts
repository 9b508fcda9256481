import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: { include: ['test/package/*.check.ts'], testTimeout: 120_000, hookTimeout: 400_000 },
});
