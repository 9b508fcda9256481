import { expect, test } from 'vitest';
import { createCli } from '../helpers/cli.ts';

test.each([
  [['rm', 'web1', '–dry-run'], '"\\u2013dry-run" has a character that pasting left'],
  [['create', 'web1', '--dry‑run'], 'pasting left'],
  [['create', 'web1', '--token\u00A0sesame'], '"--token\\u00a0" has a character'],
  [['create', 'web1', '--datacenter-name', '“prod”'], 'has curly quotes'],
  [['create', 'web1', '--ionoscloud-lan-name=prod\u200B'], '"prod\\u200b" has an invisible character'],
  [['create', 'web1', '--cloud-init', '#cloud-config\\npassword: sesame'], 'has no line breaks'],
  [['create', 'web1', '--ionoscloud-cloud-init=#!/bin/bash echo sesame'], 'has no line breaks'],
  [['create', 'web\u200B1'], '"web\\u200b1"'],
  [['create', 'web1', '--location', 'de/fra\u200B'], '"de/fra\\u200b"'],
])('%j is refused with its cause, and makes nothing', async (args, cause) => {
  const { run, kinds } = createCli();
  const { code, stderr } = await run(args);
  expect([code, stderr, kinds()]).toEqual([2, expect.stringContaining(cause), []]);
  expect(stderr).not.toContain('sesame');
});
