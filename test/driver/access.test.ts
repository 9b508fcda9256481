import { generateKeyPairSync } from 'node:crypto';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import sshpk from 'sshpk';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { resolveAccess } from '../../driver/account/access.ts';
import { defaultOptions } from '../../driver/options/table.ts';
import { fileKeys, readKeyPair } from '../../driver/store/ssh-key.ts';
import { writeDurably } from '../../support/files.ts';
import { createStage, privateKey, tempFile, tempFolder } from '../helpers/features.ts';
import { endpoint, publicKey } from '../helpers/world.ts';

const resolve = (options = {}, env = {}) => resolveAccess({ ...defaultOptions, ...options }, env);
const sample = readFileSync('fixtures/config/ionos-config.yaml', 'utf8');
const fromFile = (content, env = {}) => resolve({}, { IONOS_CONFIG_FILE: tempFile(content), ...env });
const staging = {
  credentials: [{ token: 'staging-token' }],
  endpoint: 'https://staging.example/cloudapi/v6',
};

describe('credentials', () => {
  test('come from the options, then IONOSCLOUD_*, then IONOS_*, each token before its password', async () => {
    const { credentials } = await resolve(
      { token: 'a\n', username: ' ada ', password: ' kept ' },
      { IONOSCLOUD_TOKEN: 'b', IONOS_TOKEN: 'a', IONOS_USERNAME: 'bob', IONOS_PASSWORD: 'c' },
    );
    expect(credentials).toEqual([
      { token: 'a' },
      { username: 'ada', password: ' kept ' },
      { token: 'b' },
      { username: 'bob', password: 'c' },
    ]);
  });

  test('a username given as an option takes its password from the environment, never an account from the file', async () => {
    const { credentials } = await resolve({ username: 'ada' }, { IONOS_PASSWORD: 'p' });
    expect(credentials).toEqual([{ username: 'ada', password: 'p' }]);
    await expect(resolve({ username: 'ada' }, { IONOS_CONFIG_FILE: tempFile(sample) })).rejects.toThrow(
      '--ionoscloud-password: is needed with a username',
    );
  });

  test('their absence names every way to give one', async () => {
    await expect(resolve({}, { HOME: tempFolder() })).rejects.toThrow(
      /IONOS_TOKEN.*username.*\.ionos\/config/,
    );
  });

  test('an option wins over IONOS_API_URL and IONOS_CONTRACT_NUMBER', async () => {
    const env = { IONOS_TOKEN: 't', IONOS_API_URL: 'env.example/', IONOS_CONTRACT_NUMBER: '1\n' };
    expect(await resolve({}, env)).toMatchObject({
      endpoint: 'https://env.example/cloudapi/v6',
      contractNumber: '1',
    });
    expect(await resolve({ endpoint, contractNumber: '2' }, env)).toMatchObject({
      endpoint,
      contractNumber: '2',
    });
  });

  test('one from IONOS_TOKEN is not stored, while its endpoint and contract are', async () => {
    const stage = createStage();
    const { token } = stage.cloud.accounts.addUser({ contracts: [7001, 7002] });
    const env = { IONOS_TOKEN: token, IONOS_API_URL: endpoint, IONOS_CONTRACT_NUMBER: '7002' };
    const { config } = await stage.make({ token: '', endpoint: '' }, stage.process({ env }));
    expect(JSON.stringify(config)).not.toContain(token);
    expect(config).toMatchObject({ Endpoint: endpoint, ContractNumber: '7002' });
    await stage.run(stage.remove(config, stage.process({ env: { ...env, IONOS_CONTRACT_NUMBER: '7001' } })));
    expect(stage.inventory()).toEqual([]);
  });

  test('a refused one fails a new machine, though another is at hand', async () => {
    const stage = createStage();
    const runtime = stage.process({ env: { IONOS_TOKEN: stage.cloud.token } });
    expect(await stage.problems({ token: 'revoked' }, runtime)).toEqual([
      expect.stringMatching(/^token: IONOS refused/),
    ]);
  });
});

describe('~/.ionos/config', () => {
  test('gives the current profile and the endpoint of its environment', async () => {
    const HOME = tempFolder();
    mkdirSync(join(HOME, '.ionos'));
    writeFileSync(join(HOME, '.ionos', 'config'), sample);
    expect(await resolve({}, { HOME })).toEqual(staging);
    expect(await resolve({}, { HOME, IONOS_CURRENT_PROFILE: 'Personal' })).toEqual({
      credentials: [{ username: 'ada@example.com', password: '0123' }],
      endpoint: 'https://first.example/cloudapi/v6',
    });
  });

  test("gives way to ionosctl's file only when it chooses no profile", async () => {
    const [HOME, XDG_CONFIG_HOME] = [tempFolder(), tempFolder()];
    const tokenOf = async (env) => (await resolve({}, env)).credentials[0].token;
    const put = (token, ...path) => writeDurably(join(...path), sample.replace('staging-token', token));
    const configs = process.platform === 'darwin' ? 'Library/Application Support' : '.config';
    await put('from-login', HOME, configs, 'ionosctl', 'config.yaml');
    expect(await resolve({}, { HOME })).toEqual({ ...staging, credentials: [{ token: 'from-login' }] });
    await put('from-xdg', XDG_CONFIG_HOME, 'ionosctl', 'config.yaml');
    expect(await tokenOf({ HOME, XDG_CONFIG_HOME })).toBe(configs === '.config' ? 'from-xdg' : 'from-login');
    await writeDurably(join(HOME, '.ionos', 'config'), 'version: 1.0\n');
    expect(await tokenOf({ HOME })).toBe('from-login');
    await put('shared', HOME, '.ionos', 'config');
    expect(await tokenOf({ HOME })).toBe('shared');
  });

  test('is not read when a credential is given', async () => {
    expect((await fromFile('[', { IONOS_TOKEN: 't' })).credentials).toEqual([{ token: 't' }]);
  });

  test.each([
    ['a BOM and CRLF', `\uFEFF${sample.replaceAll('\n', '\r\n')}`],
    ['UTF-16 from PowerShell', Buffer.from(`\uFEFF${sample}`, 'utf16le')],
    ['a trailing ---', `${sample}---\n`],
    ['the product named compute', sample.replaceAll('cloud\n', 'compute\n')],
    [
      'names in other letter case',
      sample.replace('environment: staging', 'environment: Staging').replaceAll('cloud\n', 'Cloud\n'),
    ],
    [
      'nulls',
      sample.replace('token: staging-token', 'token: staging-token\n      username: null\n      password: ~'),
    ],
    [
      'a merge key',
      `shared: &login { token: staging-token }\n${sample.replace('token: staging-token', '<<: *login')}`,
    ],
  ])('reads the same with %s', async (_, content) => {
    expect(await fromFile(content)).toEqual(staging);
  });

  test.each([
    [sample.replace('token: staging-token', 'token: "staging-token'), /is not valid YAML .*, at line \d+/],
    [sample.replace('token: staging-token', 'token: *staging-token'), /an alias without an anchor/],
    [sample.replace('token: staging-token', 'tokn: staging-token'), /has no token.* in profile "work"/],
    [sample.replace('currentProfile: work', 'currentProfile: wrok'), /did you mean "work"/],
    [sample.replace('environment: staging', 'environment: stagign'), /no environment "stagign".*"staging"/],
    [sample.replace('token: staging-token', 'token: #staging-token'), /starts with # or & in quotes/],
    ['profiles: staging-token', /wrong form at profiles/],
    [Buffer.from(sample, 'utf16le'), /save it as UTF-8/],
    [sample + '#'.repeat(300_000), /limit of 256 KiB/],
  ])('names its fault and not its content (%#)', async (content, fault) => {
    const { message } = await fromFile(content).catch((error) => error);
    expect(message).toMatch(fault);
    expect(message).not.toContain('staging-token');
  });

  test('must be a file when IONOS_CONFIG_FILE names it', async () => {
    await expect(resolve({}, { IONOS_CONFIG_FILE: '/no/such/file' })).rejects.toThrow('names does not exist');
    await expect(resolve({}, { IONOS_CONFIG_FILE: tempFolder() })).rejects.toThrow('is a folder');
  });
});

describe('an existing key', () => {
  test.each([
    ['a BOM and CRLF', `\uFEFF${privateKey.replaceAll('\n', '\r\n')}`],
    ['no final line end', privateKey.trim()],
    ['indentation and trailing spaces', privateKey.replace(/^.+$/gm, '  $& ')],
    ['blank lines', privateKey.replaceAll('\n', '\n\n')],
  ])('with %s is copied as OpenSSH reads it', async (_, content) => {
    expect((await readKeyPair(tempFile(content))).privateKey).toBe(privateKey);
  });

  test('is found below ~, and stored for its owner alone', async () => {
    const home = tempFolder();
    vi.stubEnv('HOME', home);
    onTestFinished(() => void vi.unstubAllEnvs());
    const original = sshpk.generatePrivateKey('ed25519');
    writeFileSync(join(home, 'key'), original.toString('openssh'));
    const path = join(home, 'machines', 'web1', 'id_rsa');
    await fileKeys.provide(path, await readKeyPair('~/key'));
    expect(statSync(path).mode & 0o777).toBe(0o600);
    expect(
      sshpk
        .parseKey(readFileSync(`${path}.pub`), 'ssh')
        .fingerprint()
        .matches(original.toPublic()),
    ).toBe(true);
  });

  const locked = (type: 'pkcs8' | 'sec1') =>
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
      type,
      format: 'pem',
      cipher: 'aes-128-cbc',
      passphrase: 'hush',
    });

  test.each([
    [locked('pkcs8'), 'has a passphrase'],
    [locked('sec1'), 'has a passphrase'],
    [publicKey, 'it is a public key'],
    ['PuTTY-User-Key-File-3: ssh-ed25519\n', 'export it as an OpenSSH key'],
    [privateKey.slice(0, 100), 'it is not a private key'],
    ['', 'it is not a private key'],
    ['A'.repeat(40_000), 'limit of 32 KiB'],
  ])('that cannot be used says why (%#)', async (content, reason) => {
    await expect(readKeyPair(tempFile(content))).rejects.toThrow(reason);
  });
});
