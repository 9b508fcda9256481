import { type Command, Option } from 'commander';
import type { ServeOptions } from '../service/serve.ts';
import { CliError, exitCodes } from './exit.ts';
import { type Session, sessionOf } from './session.ts';

interface Flags {
  listen: string;
  metricsListen?: string;
  apiTokenFile?: string;
  secretsDir?: string;
  store: 'files' | 'kubernetes';
  cluster?: boolean;
  kubeconfig?: string;
  namespace?: string;
  grpcListen?: string;
  grpcCert?: string;
  grpcKey?: string;
  grpcClientCa?: string;
  grpcInsecure?: boolean;
}

/** The service is idle for most of its life, and otherwise waits for the API, so V8 is told to spare memory. */
const memoryFlags = [
  // On a large computer V8 lets garbage grow to several times the live heap.
  '--heap-growing-percent=20',
  '--semi-space-growth-factor=1',
  // Each full collection then compacts the heap, and gives the free pages back.
  '--optimize-for-size',
  // The C library keeps whatever memory the optimizing compiler's threads have once used.
  '--no-turbofan',
];

const usage = (message: string): CliError => new CliError(message, exitCodes.usage);

function readAddress(flag: string, typed: string): ServeOptions['listen'] {
  const [, host, port] = /^(\[[0-9a-f:.]+\]|[\w.-]+):(\d{1,5})$/i.exec(typed.trim()) ?? [];
  if (!host || Number(port) > 65_535)
    throw usage(`${flag} must be HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080`);
  return { host, port: Number(port) };
}

function readFlags(
  session: Session,
  flags: Flags,
): Pick<ServeOptions, 'listen' | 'metricsListen' | 'apiTokenFile' | 'secretsFolder' | 'kubernetes' | 'grpc'> {
  const { namespace, metricsListen, grpcListen: address } = flags;
  const [apiTokenFile, secretsFolder, kubeconfig, cert, key, clientCa] = [
    flags.apiTokenFile,
    flags.secretsDir,
    flags.kubeconfig,
    flags.grpcCert,
    flags.grpcKey,
    flags.grpcClientCa,
  ].map((typed) => (typed === undefined ? undefined : session.path(typed)));
  const store = flags.store === 'kubernetes';
  if (kubeconfig && !store && !flags.cluster)
    throw usage('--kubeconfig needs --cluster or --store kubernetes');
  if (namespace && !store) throw usage('--namespace needs --store kubernetes');
  const tls = cert && key && clientCa ? { cert, key, clientCa } : undefined;
  if ((cert || key || clientCa) && !(tls && address)) {
    throw usage('--grpc-cert, --grpc-key and --grpc-client-ca go together, and with --grpc-listen');
  }
  if (flags.grpcInsecure && (tls || address === undefined))
    throw usage('--grpc-insecure goes with --grpc-listen, in place of the certificates');
  if (address !== undefined && !tls && !flags.grpcInsecure) {
    throw usage(
      'without certificates, any process that reaches --grpc-listen could create and delete servers: pass --grpc-cert, --grpc-key and --grpc-client-ca, or on loopback --grpc-insecure',
    );
  }
  return {
    listen: readAddress('--listen', flags.listen),
    metricsListen: metricsListen === undefined ? undefined : readAddress('--metrics-listen', metricsListen),
    apiTokenFile,
    secretsFolder,
    kubernetes: store || flags.cluster ? { store, kubeconfig, namespace } : undefined,
    grpc: address === undefined ? undefined : { address, tls },
  };
}

async function run(session: Session, files: string[], flags: Flags): Promise<void> {
  const settings = readFlags(session, flags);
  const { setFlagsFromString } = await import('node:v8');
  for (const flag of memoryFlags) setFlagsFromString(flag);
  const { signal } = session.interruptions();
  const [
    { createServiceLog },
    { serve },
    { accessOf, requireAccess, asCliError },
    { canReread, rereadPoolFiles, surveyPoolFiles },
  ] = await Promise.all([
    import('../support/log.ts'),
    import('../service/serve.ts'),
    import('./pool/input.ts'),
    import('../service/template/files.ts'),
  ]);
  const logger = createServiceLog(session.debug ? 'debug' : 'info', session.surroundings.stdout);
  const poolFiles = await surveyPoolFiles(files);
  await requireAccess(session);
  const runtime = { ...session.surroundings.runtime, env: session.env };
  await serve({
    ...settings,
    storePath: session.storePath,
    poolFiles,
    reread: (await canReread(files)) ? () => rereadPoolFiles(files) : undefined,
    access: accessOf(session),
    runtime,
    logger,
    signal,
  }).catch((error: unknown) => {
    throw asCliError(error);
  });
}

export function addServeCommand(program: Command): void {
  program
    .command('serve')
    .description('Keep the pools reconciled, and serve the HTTP API and Cluster Autoscaler')
    .argument(
      '[pool-file...]',
      'Pool files, or folders of them, to apply at the start and whenever they change',
    )
    .option('--listen <host:port>', 'Address of the HTTP API', '127.0.0.1:8080')
    .option('--metrics-listen <host:port>', 'Address that serves /metrics alone, without the token')
    .option(
      '--api-token-file <file>',
      "The API's token (default: $IONOS_MACHINE_API_TOKEN, else one made in the store)",
    )
    .option(
      '--secrets-dir <folder>',
      'Join tokens and SSH keys that templates sent to the API may name (default: ionoscloud/secrets in the store)',
    )
    .addOption(
      new Option('--store <kind>', 'Where the state is kept')
        .choices(['files', 'kubernetes'])
        .default('files'),
    )
    .option('--cluster', "Wait for, drain and delete the cluster's Nodes (implied by --store kubernetes)")
    .option(
      '--kubeconfig <file>',
      "How to reach the cluster (default: the pod's service account, $KUBECONFIG or ~/.kube/config)",
    )
    .option('--namespace <name>', 'Namespace of the state and the Lease')
    .option('--grpc-listen <host:port>', "Address of Cluster Autoscaler's externalgrpc provider")
    .option('--grpc-cert <file>', "The provider's certificate")
    .option('--grpc-key <file>', "The provider's private key")
    .option('--grpc-client-ca <file>', "The CA of the autoscaler's certificate")
    .option(
      '--grpc-insecure',
      'Do without certificates, on loopback only: any local process can delete nodes',
    )
    .action((files: string[], flags: Flags, command: Command) => run(sessionOf(command), files, flags));
}
