/** User data may hold passwords, so what is printed or sent to a client has a placeholder instead. */
import { createHash } from 'node:crypto';
import { plural } from '../../support/text.ts';
import type { PoolTemplate } from './index.ts';

/** A template's other secrets are only named: credentials and join tokens are refused in it. */
export const hiddenOptions = ['cloudInit', 'cloudInitB64'] as const;

export function isPlaceholder(option: string, value: unknown): boolean {
  return (
    hiddenOptions.some((name) => name === option) &&
    typeof value === 'string' &&
    /^\(\d+ lines?, digest [0-9a-f]{6}\)$/.test(value.trim())
  );
}

export function placeholderFor(text: string): string {
  const digest = createHash('sha256').update(text).digest('hex').slice(0, 6);
  return `(${plural(text.trimEnd().split('\n').length, 'line')}, digest ${digest})`;
}

/** A pool that came from a service has its placeholders already, and keeps them. */
export function withUserDataHidden<Pool extends { template: PoolTemplate }>(pool: Pool): Pool {
  const machine = { ...pool.template.machine };
  for (const option of hiddenOptions) {
    const value = machine[option];
    if (value && !isPlaceholder(option, value)) machine[option] = placeholderFor(value);
  }
  return { ...pool, template: { ...pool.template, machine } };
}
