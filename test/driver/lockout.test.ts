/** Options that would leave a billed server that the host cannot log in to. */
import { createPublicKey, generateKeyPairSync } from 'node:crypto';
import sshpk from 'sshpk';
import { describe, expect, test } from 'vitest';
import { readKeyPair } from '../../driver/store/ssh-key.ts';
import { createStage, ssh, tempFile } from '../helpers/features.ts';

async function rulesFor(options) {
  const stage = createStage();
  await stage.make(options);
  return stage
    .all('firewall-rule')
    .map(
      (rule) => `${rule.portRangeStart}-${rule.portRangeEnd} ${rule.sourceIp} ${rule.ipVersion ?? 'IPv4'}`,
    );
}

describe('firewall rules', () => {
  test('send no source for /0, and keep its IP version', async () => {
    expect(await rulesFor({ ipv6: true, firewallRules: ['TCP:22:0.0.0.0/0', 'TCP:80:::/0'] })).toEqual([
      '22-22 null IPv4',
      '80-80 null IPv6',
    ]);
  });

  test('end at port 65534', async () => {
    expect(await rulesFor({ firewallRules: ['TCP:1-65535'] })).toEqual(['1-65534 null IPv4']);
  });

  test.each(['TCP:65535', 'TCP:22:0.0.0.0', 'TCP:22:::'])(
    'refuse %s, which nothing matches',
    async (rule) => {
      expect(await createStage().problems({ firewallRules: [rule] })).toEqual([
        expect.stringMatching(/^firewallRules: .*(end at 65534|matches no sender)/),
      ]);
    },
  );

  test("a security group's rule from 0.0.0.0/0 is stored as 0.0.0.0, and admits nobody", async () => {
    const stage = createStage({ underHost: true });
    stage.group(stage.datacenter(), 'open', { ...ssh, sourceIp: '0.0.0.0/0' });
    stage.cloud.settle();
    expect(stage.all('firewall-rule')).toMatchObject([{ sourceIp: '0.0.0.0' }]);
    expect(await stage.problems({ securityGroups: ['open'] })).toEqual([
      expect.stringContaining('none admits TCP port 22'),
    ]);
  });

  test.each([
    ['IPv6', {}, 1],
    [undefined, { ipv6: true, hostAddress: 'ipv6' }, 1],
    ['IPv6', { ipv6: true, hostAddress: 'ipv6' }, 0],
  ])(
    "a security group's rule without a source admits its IP version alone: %s, %j",
    async (ipVersion, options, problems) => {
      const stage = createStage({ underHost: true });
      stage.group(stage.datacenter(), 'open', { ...ssh, portRangeEnd: 2376, ipVersion });
      expect(await stage.problems({ ...options, securityGroups: ['open'] })).toEqual(
        Array(problems).fill(expect.stringContaining('none admits TCP port 22')),
      );
    },
  );
});

describe('an existing SSH key', () => {
  const pem = (type, options = {}) =>
    generateKeyPairSync(type, options).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();

  test.each([
    ['dsa', { modulusLength: 1024, divisorLength: 160 }, /cannot log in with a DSA key/],
    ['rsa', { modulusLength: 512 }, /fewer than 1024 bits/],
    ['x25519', {}, /RSA, ECDSA or Ed25519/],
    ['ec', { namedCurve: 'secp256k1' }, /RSA, ECDSA or Ed25519/],
  ])('of type %s %j is refused', async (type, options, reason) => {
    await expect(readKeyPair(tempFile(pem(type, options)))).rejects.toThrow(reason);
  });

  test.each([
    ['rsa', { modulusLength: 1024 }, 'RSA'],
    ['ec', { namedCurve: 'P-256' }, 'EC'],
    ['ed25519', {}, 'OPENSSH'],
  ])('of type %s in PKCS #8 is copied in a format that the hosts read', async (type, options, header) => {
    const given = pem(type, options);
    const { privateKey, publicKey } = await readKeyPair(tempFile(given));
    expect(privateKey).toMatch(new RegExp(`^-----BEGIN ${header} PRIVATE KEY-----\n[^]*-\n$`));
    const signer = sshpk.parsePrivateKey(privateKey).createSign('sha512');
    const verifier = sshpk.parseKey(publicKey).createVerify('sha512');
    for (const side of [signer, verifier]) side.update('text');
    expect(verifier.verify(signer.sign())).toBe(true);
    const original = createPublicKey(given).export({ type: 'spki', format: 'pem' });
    expect(sshpk.parseKey(publicKey).fingerprint().matches(sshpk.parseKey(original, 'pem'))).toBe(true);
  });
});
