import { defineConfig } from 'vitest/config';

export default defineConfig({ test: { include: ['test/kubeadm/*.check.ts'], testTimeout: 60_000 } });
