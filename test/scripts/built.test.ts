import { expect, test } from 'vitest';
import { version } from '../../driver/version.ts';
import manifest from '../../package.json' with { type: 'json' };
import { startPlugin } from '../../rpc/host.ts';
import { built } from '../helpers/built.ts';

test('the version that the driver reports is the version of the package', () => {
  expect(version).toBe(manifest.version);
});

test('the bundle answers as the plugin, whatever arguments its host passes along', async () => {
  const plugin = await startPlugin((await built()).plugin, ['--version', 'rm', '-y', '--update-config', 'a']);
  expect(await plugin.driverName()).toBe('ionoscloud');
  expect(await plugin.close()).toEqual({ code: 0, signal: null });
});
