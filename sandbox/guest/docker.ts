import { createServer, type Server } from 'node:https';

export const dockerPort = 2376;
export const dockerVersion = '27.5.1';

export interface Certificates {
  ca: string;
  cert: string;
  key: string;
}

/** The daemon's certificates, once docker-machine has uploaded all three. */
export function certificatesIn(files: Record<string, string>): Certificates | undefined {
  const [ca, cert, key] = ['ca', 'server', 'server-key'].map((name) => files[`/etc/docker/${name}.pem`]);
  return ca && cert && key ? { ca, cert, key } : undefined;
}

/** A daemon that demands a client certificate, as `--tlsverify` does, and knows only its version. */
export function dockerServer(certificates: Certificates): Server {
  return createServer({ ...certificates, requestCert: true }, (request, response) => {
    const path = request.url?.replace(/^\/v[\d.]+/, '');
    if (path === '/_ping') return response.end('OK');
    const known = path === '/version';
    const body = known
      ? { Version: dockerVersion, ApiVersion: '1.47', Os: 'linux', Arch: 'amd64' }
      : { message: 'the sandbox guest answers only /_ping and /version' };
    return response
      .writeHead(known ? 200 : 404, { 'content-type': 'application/json' })
      .end(JSON.stringify(body));
  });
}
