/** Bounds a listener's connections, since each takes a file descriptor that the store and the cloud client need too. */
import type { Server } from 'node:http';
import type { Socket } from 'node:net';

export const mostConnections = 128;

/** The longest idle connection makes room for a new one. Refusing the new one would let idle ones shut the probes out. */
export function limitConnections(server: Server): void {
  /** Each connection's requests under way, in the order of their last use. */
  const open = new Map<Socket, number>();
  function count(socket: Socket, change: number): void {
    const requests = open.get(socket);
    if (requests === undefined) return;
    open.delete(socket);
    open.set(socket, requests + change);
  }

  server.on('connection', (socket: Socket) => {
    open.set(socket, 0);
    socket.on('close', () => open.delete(socket));
    if (open.size <= mostConnections) return;
    const [idlest = socket] = [...open].find(([, requests]) => requests === 0) ?? [];
    open.delete(idlest);
    idlest.destroy();
  });
  server.on('request', ({ socket }, response) => {
    count(socket, 1);
    response.on('close', () => count(socket, -1));
  });
}
