/** Where the provider listens, and whom it lets in. The protocol has no sign-in other than the client's certificate. */
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { ServerCredentials } from '@grpc/grpc-js';
import { messageOf } from '../../support/errors.ts';
import { isLoopback } from '../../support/loopback.ts';

/** Paths of PEM files. */
export interface TlsFiles {
  cert: string;
  key: string;
  clientCa: string;
}

export function parseAddress(address: string): { host: string; target: string } {
  const [, host, port] = /^(\[[0-9a-f:.]+\]|[\w.-]+):(\d{1,5})$/.exec(address.trim().toLowerCase()) ?? [];
  if (!host || Number(port) > 65_535)
    throw new Error(`${JSON.stringify(address)} is not HOST:PORT, such as 127.0.0.1:8086 or [::1]:8086`);
  return { host, target: `${host}:${port}` };
}

async function readPem<Parsed>(what: string, path: string, parse: (pem: Buffer) => Parsed) {
  try {
    const pem = await readFile(path);
    return { pem, parsed: parse(pem) };
  } catch (error) {
    throw new Error(`Cannot read ${path} as the gRPC ${what} in PEM form: ${messageOf(error)}`);
  }
}

export async function credentialsFor(host: string, tls: TlsFiles | undefined): Promise<ServerCredentials> {
  if (!tls) {
    if (isLoopback(host)) return ServerCredentials.createInsecure();
    throw new Error(
      `Anyone who reaches ${host} could create and delete servers: pass --grpc-cert, --grpc-key and --grpc-client-ca, or listen on 127.0.0.1`,
    );
  }
  const cert = await readPem('certificate', tls.cert, (pem) => new X509Certificate(pem));
  const key = await readPem('private key', tls.key, createPrivateKey);
  const ca = await readPem('client CA', tls.clientCa, (pem) => new X509Certificate(pem));
  if (!cert.parsed.checkPrivateKey(key.parsed))
    throw new Error(`The key ${tls.key} does not belong to the certificate ${tls.cert}`);
  return ServerCredentials.createSsl(ca.pem, [{ cert_chain: cert.pem, private_key: key.pem }], true);
}
