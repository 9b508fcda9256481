import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['test/cloud-init/*.check.ts'], testTimeout: 60_000 } });
