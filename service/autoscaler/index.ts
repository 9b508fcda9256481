/** Cluster Autoscaler's externalgrpc provider, served over gRPC. */
import { promisify } from 'node:util';
import { type handleUnaryCall, Server, type ServiceDefinition, status } from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';
import { messageOf } from '../../support/errors.ts';
import { PoolError, type PoolErrorKind, type Pools } from '../pools/types.ts';
import { credentialsFor, parseAddress, type TlsFiles } from './listener.ts';
import { createProvider, NotLeaderError } from './provider.ts';
import { schema } from './schema.ts';

export interface AutoscalerOptions {
  /** Undefined while this replica is not the leader. */
  pools: () => Pools | undefined;
  /** `HOST:PORT`. Anything but loopback needs `tls`. */
  address: string;
  tls?: TlsFiles;
  /** The autoscaler keeps one connection for good. Made to dial again, it leaves a deposed leader for the new one. */
  connectionAgeMs?: number;
  logger: { warn(fields: object, message: string): void };
}

const serviceName = 'clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider';
const shutdownMs = 5000;

const serverOptions = {
  'grpc.max_connection_age_grace_ms': 30_000,
  // A batch of nodes comes with all their labels and annotations.
  'grpc.max_receive_message_length': 16 * 1024 * 1024,
  'grpc.enable_channelz': 0,
};

const codes: Record<PoolErrorKind, status> = {
  'unknown-pool': status.NOT_FOUND,
  'unknown-node': status.NOT_FOUND,
  invalid: status.INVALID_ARGUMENT,
  conflict: status.FAILED_PRECONDITION,
};

export async function serveAutoscaler(
  options: AutoscalerOptions,
): Promise<{ port: number; close(): Promise<void> }> {
  const { pools, tls, logger, connectionAgeMs = 30_000 } = options;
  const { host, target } = parseAddress(options.address);
  const credentials = await credentialsFor(host, tls);

  function handler(method: string, answer: (request: never) => unknown): handleUnaryCall<never, unknown> {
    return async ({ request }, reply) => {
      try {
        reply(null, (await answer(request)) ?? {});
      } catch (error) {
        const details = messageOf(error);
        if (!(error instanceof NotLeaderError))
          logger.warn({ method, error: details }, 'An autoscaler call failed');
        const otherwise = error instanceof NotLeaderError || !pools() ? status.UNAVAILABLE : status.INTERNAL;
        reply({ code: error instanceof PoolError ? codes[error.kind] : otherwise, details });
      }
    };
  }

  const server = new Server({ ...serverOptions, 'grpc.max_connection_age_ms': connectionAgeMs });
  const handlers = Object.entries(createProvider(pools)).map(([name, answer]) => [
    name,
    handler(name, answer),
  ]);
  server.addService(
    fromJSON(JSON.parse(schema), { defaults: true })[serviceName] as ServiceDefinition,
    Object.fromEntries(handlers),
  );
  const port = await promisify(server.bindAsync.bind(server))(target, credentials).catch((error: unknown) => {
    throw new Error(`Cannot listen for the autoscaler on ${target}: ${messageOf(error)}`);
  });

  return {
    port,
    async close() {
      const timer = setTimeout(() => server.forceShutdown(), shutdownMs);
      await new Promise((resolve) => server.tryShutdown(resolve));
      clearTimeout(timer);
    },
  };
}
