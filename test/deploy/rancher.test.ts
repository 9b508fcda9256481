import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { optionTable } from '../../driver/options/table.ts';
import { version } from '../../driver/version.ts';
import { argumentsOf, createJob } from '../driver/hosts/rancher-machine.ts';
import { simulatedPod } from '../driver/hosts/rancher-pod.ts';
import { createWorld } from '../helpers/world.ts';

const read = (file: string) =>
  parseAllDocuments(readFileSync(`deploy/rancher/${file}`, 'utf8')).map((document) => document.toJS());
const [nodeDriver] = read('node-driver.yaml');
const [credential, { apiVersion: _, kind, metadata: __, ...fields }] = read('machine-config.yaml');
const { annotations } = nodeDriver.metadata;
const optionNamed = (field: string) => optionTable.find(({ name }) => name === field);

test("every option survives Rancher's trip from flag to field and back", () => {
  for (const { name, flag } of optionTable) expect(argumentsOf({ [name]: true })).toEqual([`--${flag}`]);
});

test('the annotations name text options only', () => {
  const { 'io.cattle.nodedriver/ui-field-hints': hints, ...lists } = annotations;
  expect(JSON.parse(hints).cloudInit).toEqual({ type: 'multiline' });
  expect(lists['nodedriver.cattle.io/file-to-field-aliases']).toBe('sshKeyPath:sshKeyPath');
  for (const field of [...Object.values(lists).join().split(/[,:]/), ...Object.keys(JSON.parse(hints))]) {
    expect(optionNamed(field)?.type, field).toBe('string');
  }
});

test('each credential field is optional, and arrives in the variable that the driver reads', () => {
  expect(annotations.optionalCredentialFields).toBe(annotations.privateCredentialFields);
  for (const field of annotations.privateCredentialFields.split(',')) {
    expect(optionNamed(field).envVar).toBe(`${nodeDriver.metadata.name}_${field}`.toUpperCase());
  }
  expect(Object.keys(credential.stringData)).toEqual(
    annotations.privateCredentialFields
      .split(',')
      .map((field) => `${nodeDriver.metadata.name}credentialConfig-${field}`),
  );
});

test("the URL names this release's archive", () => {
  expect(nodeDriver.spec.url.split('/').at(-1)).toBe(
    `docker-machine-driver-${nodeDriver.metadata.name}_${version}_linux_amd64.tar.gz`,
  );
});

test("the example's fields have the types of Rancher's schema", () => {
  expect(kind).toBe('IonoscloudConfig');
  const schemaTypes = { string: String, int: String, bool: Boolean, stringSlice: Array };
  for (const [field, value] of Object.entries(fields)) {
    expect(value.constructor, field).toBe(schemaTypes[optionNamed(field)?.type]);
  }
});

test('the example makes the machine that it describes, without a warning', async () => {
  const world = createWorld();
  expect(await createJob(simulatedPod(world), {}, 'worker', fields)).toEqual({ scriptOverSsh: false });
  expect(world.cloud.resources('server')).toMatchObject([
    { properties: { cores: 4, ram: 8192 }, labels: { cluster: 'mycluster' } },
  ]);
  expect(world.said.filter((line) => line.startsWith('Warning'))).toEqual([]);
});
