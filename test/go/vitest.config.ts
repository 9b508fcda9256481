import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['test/go/*.check.ts'], testTimeout: 120_000 } });
