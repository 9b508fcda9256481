/** HTTPS in front of a sandbox, and a proxy that tunnels to that front alone. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect, type Server, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import sshpk from 'sshpk';
import { onTestFinished } from 'vitest';

async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

function splice(client: Socket, port: number) {
  const upstream = connect(port, '127.0.0.1');
  client.on('error', () => upstream.destroy()).pipe(upstream);
  upstream.on('error', () => client.destroy()).pipe(client);
}

export async function startFront(sandboxEndpoint: string) {
  const { port, pathname } = new URL(sandboxEndpoint);
  const key = sshpk.generatePrivateKey('ecdsa');
  const cert = sshpk.createSelfSignedCertificate(sshpk.identityForHost('localhost'), key).toString('pem');
  const seen = { connections: 0, tunnels: 0 };

  const front = createTlsServer({ key: key.toString('pkcs8'), cert }, (client) =>
    splice(client, Number(port)),
  );
  const frontPort = await listen(front.on('connection', () => seen.connections++));
  const proxy = createServer((_, response) => response.writeHead(405).end()).on(
    'connect',
    ({ url }, client) => {
      if (url !== `localhost:${frontPort}`) return void client.end('HTTP/1.1 403 Forbidden\r\n\r\n');
      seen.tunnels++;
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      splice(client as Socket, frontPort);
    },
  );
  return {
    endpoint: `https://localhost:${frontPort}${pathname}`,
    proxy: `http://127.0.0.1:${await listen(proxy)}`,
    cert,
    seen,
  };
}
