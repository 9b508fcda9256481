import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { defaultOptions } from '../../../driver/options/table.ts';
import { unusedOptions } from '../../../driver/options/unused.ts';
import { parsePoolFile, readTemplate } from '../../../service/template/index.ts';
import { poolFileJsonSchema } from '../../../service/template/schema.ts';
import { mergesOfNothing } from '../../helpers/costly-texts.ts';

const parse = (text) => parsePoolFile(text, '/pools/p.yaml');
const pool = (rest) => `name: a\nmax: 3\n${rest}`;
const k3s = (rest) => pool(`join:\n  type: k3s\n  endpoint: k.example\n  tokenFile: t\n  ${rest}`);
const kubeadm = (rest) => k3s(`caCertHashes: sha256:${'a'.repeat(64)}\n  ${rest}`).replace('k3s', 'kubeadm');

test('the JSON Schema is current (renew it with npm run schema)', () => {
  const fresh = poolFileJsonSchema();
  if (process.env.npm_lifecycle_event === 'schema')
    writeFileSync('schema/pool.schema.json', JSON.stringify(fresh, null, 2));
  expect(JSON.parse(readFileSync('schema/pool.schema.json', 'utf8'))).toEqual(fresh);
});

test('values are read by their field, and reading the result again changes nothing', () => {
  const machine =
    'machine: {cores: "4", ram: 2048, lanId: 1, nicDhcp: Yes, additionalDisks: "SSD:10", cpuFamily: }';
  const text = `${k3s('labels: {v: 1.10, empty: }\n  taints: [a=b:noschedule]')}\n${machine}`;
  const [template] = parse(text).templates;
  expect(template).toEqual({
    name: 'a',
    min: 0,
    max: 3,
    machine: { cores: 4, lanId: '1', nicDhcp: true, additionalDisks: ['SSD:10'] },
    join: {
      type: 'k3s',
      endpoint: 'k.example:6443',
      tokenFile: '/pools/t',
      labels: { v: '1.10', empty: '' },
      taints: [{ key: 'a', value: 'b', effect: 'NoSchedule' }],
    },
  });
  expect(readTemplate(JSON.parse(JSON.stringify(template)))).toEqual({ template, warnings: [] });
  expect(parse(`\uFEFF${text.replaceAll('\n', '\r\n')}`).templates).toEqual([template]);
  expect(parse(JSON.stringify(template, null, '\t')).templates).toEqual([template]);
});

test('the letter case of a choice makes no other template', () => {
  expect(
    parse(pool('machine: {serverType: enterprise, diskType: ssd premium}')).templates[0].machine,
  ).toEqual({ diskType: 'SSD Premium' });
});

test('pools of one file may share settings through an anchor', () => {
  const { templates } = parse(
    '- {name: a, size: 1, machine: &m {cores: 8}}\n- {name: b, max: 2, machine: {<<: *m, ram: 512}}',
  );
  expect(templates.map(({ machine }) => machine)).toEqual([{ cores: 8 }, { cores: 8, ram: 512 }]);
});

test("an export loses its credentials and Rancher's filled-in defaults, whole or under machine", () => {
  const ionoscloudConfig = {
    serverType: 'CUBE',
    cores: '2',
    token: 'hush',
    password: '',
    skipDefaultNatRules: true,
    newer: '',
  };
  const exported = { type: 'nodeTemplate', name: 'Büro Nodes', ionoscloudConfig };
  const whole = parse(JSON.stringify(exported));
  expect(whole.templates).toEqual([{ name: 'buro-nodes', min: 0, max: 10, machine: { serverType: 'CUBE' } }]);
  expect(whole.warnings[0]).toContain('ionoscloudConfig.token: was dropped');
  expect(JSON.stringify(whole)).not.toContain('hush');
  expect(readTemplate({ name: 'a', max: 1, machine: exported }).template.machine).toEqual({
    serverType: 'CUBE',
  });
  expect(whole.warnings).toHaveLength(2);
});

test.each([
  [{ serverType: 'CUBE' }, { cores: '8', ram: '100', cpuFamily: 'INTEL_SKYLAKE', diskType: 'SSD' }],
  [{ serverType: 'VCPU' }, { template: 'CUBES XS', cpuFamily: 'AMD_OPTERON' }],
  [{ lanId: '1' }, { lanName: 'old', natPublicIps: ['192.0.2.1'], waitForIpChangeTimeout: '5' }],
])('an export with %o loses each of %o with a warning', (chosen, leftovers) => {
  const fields = { ...chosen, ...leftovers };
  for (const machine of [
    { kind: 'IonoscloudConfig', ...fields },
    { ionoscloudConfig: { type: 'ionoscloudConfig', ...fields } },
  ]) {
    const { template, warnings } = readTemplate({ name: 'a', max: 1, machine });
    expect(template.machine).toEqual(chosen);
    const dropped = warnings.map((warning) => /(\w+): was dropped: it has no effect/.exec(warning)[1]);
    expect(dropped.sort()).toEqual(Object.keys(leftovers).sort());
  }
});

test('the driver says which options cannot apply', () => {
  const nat = ['natFlowlogs', 'natLansToGateways', 'natPublicIps', 'natRules', 'skipDefaultNatRules'];
  const families = ['cpuFamily', 'fallbackCpuFamilies'];
  const sizes = ['cores', 'diskSize', 'diskType', 'ram'];
  for (const [chosen, unused] of [
    [{}, ['template', ...nat]],
    [{ createNat: true }, ['template']],
    [{ serverType: 'VCPU', createNat: true }, ['template', ...families]],
    [
      { serverType: 'CUBE', createNat: true },
      [...families, ...sizes, 'fallbackZones', 'nicMultiQueue', 'serverAvailabilityZone'],
    ],
  ]) {
    const options = { ...defaultOptions, waitForIpChange: true, ...chosen };
    expect([...unusedOptions(options).keys()].sort()).toEqual(unused.sort());
  }
});

test.each(
  [
    [pool('machine:\n  coers: 2'), 'p.yaml:4:3: machine.coers: is not a valid key; did you mean "cores"?'],
    [
      pool('machine:\n  serverType: CUBE\n  cores: 2'),
      ':5:3: machine.cores: has no effect on a server of type CUBE',
    ],
    [pool('machine:\n  ram: 4'), ':4:8: machine.ram: 4 MB is not a multiple of 256'],
    [pool('machine: {natRules: []}'), 'has no effect without createNat'],
    [pool('machine: {nicIps: 10.0.0.2}'), 'each of up to 3 nodes the same address'],
    [pool('machine: {token: x}'), 'machine.token: is not allowed'],
    [pool('machine: {imagePassword: abcdefgh}'), 'imagePassword: is not allowed'],
    [pool('cores: 2'), 'belongs under machine'],
    [pool('size: 4'), 'size: must be from min to max'],
    [pool('max: 4'), ':3:1: the file is not valid YAML (Map keys must be unique'],
    [`${pool('---\n')}${pool('')}`, 'two pools named "a"'],
    ['{kind: IonoscloudConfig, metadata: {name: 泛东}}', 'no name that suits a pool'],
    [`\`\`\`yaml\n${pool('')}\`\`\``, ':1:1: the file is not valid YAML (a Markdown fence'],
    ['// pools\n{"name": "a", "max": 1}', ':1:1: the file is not valid YAML (a comment must start with #'],
    ['name:\u00A0a\nmax: 1', ':1:1: the file is not valid YAML (a no-break space'],
    ['# nothing', 'describes no pool'],
    [k3s('skipPhases: [preflight]'), ':7:3: join.skipPhases: applies only to kubeadm'],
    [k3s('token: x'), 'join.token: is not allowed'],
    [k3s('kubelet: {shutdownGracePeriod: 30s}'), 'applies only to kubeadm'],
    [k3s('labels: {node-role.kubernetes.io/worker: ""}'), 'a kubelet may not set'],
    [k3s('labels: {a: "b,c=d"}'), 'join.labels.a: must be'],
    [k3s('taints: [a:NoSchedul]'), 'did you mean "NoSchedule"?'],
    [k3s('version: "v1; reboot"'), 'must be a release'],
    [kubeadm('').replace('aaaa', 'zzzz'), '64 hexadecimal digits'],
    [kubeadm('skipPhases: [prefligt]'), 'did you mean "preflight"?'],
    [kubeadm('skipPhases: [kubelet-start]'), 'would go unused'],
    [kubeadm('kubeletArgs: {config: /x}'), 'leave the generated configuration unused'],
    [kubeadm('kubeletArgs: {max-pods: 3}'), 'use join.kubelet.maxPods'],
    [kubeadm('kubelet: {maxPod: 3}'), 'did you mean "maxPods"?'],
    [kubeadm('kubelet: {evictionSoft: {memory.available: 1Gi}}'), 'needs an evictionSoftGracePeriod'],
    ['#'.repeat(300_000), 'limit of 256 KiB'],
    ['['.repeat(100_000), 'limit of 20 levels'],
    [`[${'a,'.repeat(20_000)}]`, 'limit of 10000 keys and values'],
    [`- &a x\n${'- *a\n'.repeat(101)}`, 'limit of 100 aliases'],
    ['&a [*a]', ':1:5: the file has an alias without an anchor, or inside its own'],
    [pool('machine: *m'), ':3:10: the file has an alias without an anchor'],
    ['}'.repeat(250_000), ':1:1: the file is not valid YAML (Unexpected flow-map-end'],
    [`${pool('')}---\n]\n${pool('')}`, ':4:1: the file is not valid YAML (Unexpected flow-seq-end'],
    [`[${','.repeat(80_000)}]`, 'limit of 70000 YAML tokens'],
    [mergesOfNothing, 'limit of 10000 keys and values with its aliases followed'],
  ].map(([text, message]) => ({ text, message })),
)('a file is refused with $message', ({ text, message }) => {
  expect(() => parse(text)).toThrow(message);
});

const machine = (lines) => pool(`machine:\n  ${lines.replaceAll('\n', '\n  ')}\n  cores: 4`);

test.each([
  ['cloudInit: #include https://example.com/a', 'first line as a comment'],
  ['cloudInit:\n  #include https://example.com/a', 'first line as a comment'],
  ['cloudInit: |\n#include https://example.com/a', 'first line as a comment'],
  ['cloudInit: | ## template: jinja\n  #cloud-config\n  a: b', 'first line as a comment'],
  ['cloudInit: #!/bin/sh\n  reboot', 'first line as a comment'],
  ['cloudInit: #cloud-config\n  packages: [jq]', 'cloudInit: must be text'],
  ['cloudInit: >\n  #cloud-config\n  packages: [jq]', 'joins these lines'],
  ['cloudInit: "#!/bin/sh\n  reboot"', 'joins these lines'],
  ["cloudInit: '#cloud-config\\npackages: [jq]'", 'has no line breaks'],
  ['cloudInit: "#cloud-config packages: [jq]"', 'has no line breaks'],
  ['datacenterName: #1', 'reads this value as a comment'],
  ['additionalLans:\n  - #storage', 'reads this value as a comment'],
  ['datacenterName: team #1', 'the end of this name as a comment'],
  ['lanName: &co', 'as an anchor'],
  ['datacenterName: “prod”', 'curly quotes'],
  ['datacenterName: "my\u00A0prod"', 'a no-break space'],
  ['lanName: prod\u200B', 'an invisible character'],
  ['lanName: prod–eu', 'a dash that is no hyphen'],
])('%j is refused, and not read as something else', (lines, cause) => {
  expect(() => parse(machine(lines))).toThrow(cause);
});

test.each([
  ['ram: 4096 #4GB', { ram: 4096 }],
  ['lanName: # not yet', {}],
  ['cloudInit: "#cloud-config"', { cloudInit: '#cloud-config' }],
  ['cloudInit: "#!/bin/sh\\nreboot"', { cloudInit: '#!/bin/sh\nreboot' }],
  ['cloudInit:\n# packages: [jq]', {}],
  ['datacenterName: "team #1"', { datacenterName: 'team #1' }],
  ['datacenterName: Köln – Süd #main', { datacenterName: 'Köln – Süd' }],
  ['datacenterName: "a\\u2013b"', { datacenterName: 'a–b' }],
  ['cloudInit: | #cloud-config\n  a: b', { cloudInit: 'a: b\n' }],
  ['cloudInit: >\n  #cloud-config\n\n  a: b', { cloudInit: '#cloud-config\na: b\n' }],
  ['cloudInit: >\n  #include\n  https://example.com', { cloudInit: '#include https://example.com\n' }],
  ['cloudInit: |\n  #!/bin/sh\n  echo “a” #1', { cloudInit: '#!/bin/sh\necho “a” #1\n' }],
])('%j is read as it is written', (lines, read) => {
  expect(parse(machine(lines)).templates[0].machine).toEqual({ cores: 4, ...read });
});

test.each(['a: !sesame', 'a: |sesame', 'a: "\\usesame"', '%sesame\n---', 'a: *sesame', '"a" sesame'])(
  'the error for %j does not quote the text',
  (text) => expect(() => parse(text)).toThrow(/^(?!.*sesa)/s),
);
