import type { Duplex } from 'node:stream';
import { GobDecoder } from './gob/decoder.ts';
import { GobEncoder, type Typed } from './gob/encoder.ts';
import { type GobStruct, type GobType, type GobValue, isStruct, struct } from './gob/types.ts';

// Go's net/rpc opens with these two lines. Their bare line feeds are why node:http cannot serve it.
const CONNECT = 'CONNECT /_goRPC_ HTTP/1.0\n\n';
const CONNECTED = 'HTTP/1.0 200 Connected to Go RPC\n\n';

const REQUEST = struct('Request', { ServiceMethod: 'string', Seq: 'uint' });
const RESPONSE = struct('Response', { ServiceMethod: 'string', Seq: 'uint', Error: 'string' });
export const EMPTY_STRUCT: GobType = struct('', {});

/** The peer broke the protocol, and the connection was dropped. */
export class ProtocolError extends Error {
  override readonly name = 'ProtocolError';
}

/** Never empty, because Go reads an empty error as success. */
export function errorText(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)) || 'failed without giving a reason';
}

interface Header {
  ServiceMethod: string;
  Seq: number | bigint;
  Error: string;
}

function headerFrom(value: GobValue): Header {
  if (isStruct(value)) {
    const { ServiceMethod, Seq = 0, Error: error = '' }: GobStruct = value;
    const isSeq =
      (typeof Seq === 'bigint' || (typeof Seq === 'number' && Number.isSafeInteger(Seq))) && Seq >= 0;
    if (typeof ServiceMethod === 'string' && isSeq && typeof error === 'string') {
      return { ServiceMethod, Seq, Error: error };
    }
  }
  throw new Error('a message does not start with a net/rpc header');
}

/** Both directions are a fixed greeting, and then a header and a body for each message. */
function receive(
  socket: Duplex,
  greeting: string,
  onGreeting: () => void,
  onMessage: (header: Header, body: GobValue) => void,
): void {
  const decoder = new GobDecoder();
  let awaited = greeting;
  let header: Header | undefined;

  function onValue(value: GobValue): void {
    if (header) {
      onMessage(header, value);
      header = undefined;
    } else {
      header = headerFrom(value);
    }
  }

  socket.on('data', (chunk: Buffer) => {
    try {
      const start = chunk.toString('latin1', 0, awaited.length);
      if (!awaited.startsWith(start))
        throw new Error("the connection does not open with Go's net/rpc greeting");
      awaited = awaited.slice(start.length);
      if (start && !awaited) onGreeting();
      decoder.push(chunk.subarray(start.length), onValue);
    } catch (error) {
      // A gob stream has no point at which to pick up again.
      socket.destroy(new ProtocolError(errorText(error), { cause: error }));
    }
  });
}

/** Answers calls as they finish, in any order. Bad input destroys the socket with a `ProtocolError`. */
export function serveRpc(
  socket: Duplex,
  handle: (method: string, argument: GobValue) => Promise<Typed>,
): void {
  const encoder = new GobEncoder();

  async function answer({ ServiceMethod, Seq }: Header, argument: GobValue): Promise<void> {
    let reply: Buffer;
    try {
      const result = await handle(ServiceMethod, argument);
      reply = encoder.encode([RESPONSE, { ServiceMethod, Seq }], result);
    } catch (error) {
      reply = encoder.encode([RESPONSE, { ServiceMethod, Seq, Error: errorText(error) }], [EMPTY_STRUCT, {}]);
    }
    // Take no more calls from a client that is not reading its replies.
    if (socket.writable && !socket.write(reply)) socket.pause();
  }

  socket.on('drain', () => socket.resume());
  receive(socket, CONNECT, () => socket.write(CONNECTED), answer);
}

export type RpcCall = (method: string, argument: Typed) => Promise<GobValue>;

/** The calling side. Calls reject with the server's error text, or when the connection ends. */
export async function dialRpc(socket: Duplex): Promise<RpcCall> {
  const encoder = new GobEncoder();
  const pending = new Map<number, { resolve(value: GobValue): void; reject(error: Error): void }>();
  let nextSeq = 0;
  let cause: Error | undefined;
  const lost = () => new Error(`the RPC connection ended${cause ? `: ${cause.message}` : ''}`, { cause });

  await new Promise<void>((resolve, reject) => {
    socket.on('error', (error) => {
      cause = error;
    });
    socket.on('close', () => {
      reject(lost());
      for (const call of pending.values()) call.reject(lost());
    });
    receive(socket, CONNECTED, resolve, (header, body) => {
      const call = pending.get(Number(header.Seq));
      if (!call) throw new Error('a reply answers no call');
      pending.delete(Number(header.Seq));
      if (header.Error) call.reject(new Error(header.Error));
      else call.resolve(body);
    });
    socket.write(CONNECT);
  });

  return (ServiceMethod, argument) =>
    new Promise((resolve, reject) => {
      if (!socket.writable) throw lost();
      const Seq = nextSeq++;
      const request = encoder.encode([REQUEST, { ServiceMethod, Seq }], argument);
      pending.set(Seq, { resolve, reject });
      socket.write(request);
    });
}
