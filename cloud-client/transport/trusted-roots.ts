import { readdir } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { readText } from '../../support/files.ts';
import { badEnvironment, type Environment } from './send.ts';

const certificatePattern = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/**
 * Node's roots plus those of SSL_CERT_FILE and SSL_CERT_DIR, which Go programs honour and Node does not.
 * Undefined when the variables add nothing.
 */
export async function trustedRoots(env: Environment): Promise<string[] | undefined> {
  const added = env.SSL_CERT_FILE ? await certificatesIn(env.SSL_CERT_FILE) : [];
  if (env.SSL_CERT_FILE && added.length === 0) {
    throw badEnvironment(
      `SSL_CERT_FILE names ${env.SSL_CERT_FILE}, which is not a readable PEM certificate file`,
    );
  }
  // Hosts set SSL_CERT_DIR whether or not anything is mounted there, so a missing folder is no error.
  for (const folder of env.SSL_CERT_DIR?.split(delimiter) ?? []) {
    const names = await readdir(folder).catch(() => []);
    for (const name of names) added.push(...(await certificatesIn(join(folder, name))));
  }
  if (added.length === 0) return undefined;
  // Giving any roots replaces all of Node's, the extra ones too.
  const extra = env.NODE_EXTRA_CA_CERTS ? await certificatesIn(env.NODE_EXTRA_CA_CERTS) : [];
  return [...new Set([...rootCertificates, ...extra, ...added])];
}

async function certificatesIn(file: string): Promise<string[]> {
  const text = await readText(file).catch(() => undefined);
  return text?.match(certificatePattern) ?? [];
}
