/** Throwaway certificate authorities, made in Node. */
import { generateKeyPairSync } from 'node:crypto';
import sshpk from 'sshpk';

function newKey() {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const pem = privateKey.export({ type: 'sec1', format: 'pem' }).toString();
  return { pem, parsed: sshpk.parsePrivateKey(pem) };
}

export function createAuthority(name: string) {
  const key = newKey();
  const issuer = sshpk.identityForHost(name);
  const hour = 3_600_000;
  const validity = (hours = 1) => ({
    validFrom: new Date(Date.now() - 2 * hour),
    validUntil: new Date(Date.now() + hours * hour),
  });
  const own = sshpk.createSelfSignedCertificate(issuer, key.parsed, {
    ...validity(),
    purposes: ['ca', 'serverAuth', 'clientAuth'],
  });

  function issue(subject, purpose: string, hours?: number) {
    const { pem, parsed } = newKey();
    const options = { ...validity(hours), purposes: ['signature', purpose] };
    const cert = sshpk.createCertificate(subject, parsed.toPublic(), issuer, key.parsed, options);
    return { key: pem, cert: cert.toString('pem') };
  }

  return {
    cert: own.toString('pem'),
    server: (host: string) => issue(sshpk.identityForHost(host), 'serverAuth'),
    client: (dn: string, hours?: number) => issue(sshpk.identityFromDN(dn), 'clientAuth', hours),
  };
}
