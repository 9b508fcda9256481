/** Where the API server is and how to sign in: from a kubeconfig, or from the pod's ServiceAccount. */
import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import * as z from 'zod';

export interface Access {
  server: string;
  namespace?: string;
  tls: { ca?: Buffer; cert?: Buffer; key?: Buffer; servername?: string };
  /** Asked for every call, since the kubelet replaces a pod's token while it runs. */
  token(): Promise<string | undefined>;
}

const text = z.string().nullish();

const clusterSchema = z.looseObject({
  server: z.string().trim(),
  'certificate-authority': text,
  'certificate-authority-data': text,
  'tls-server-name': text,
});

const userSchema = z.looseObject({
  token: text,
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
});

const contextSchema = z.object({ cluster: z.string(), user: z.string(), namespace: text });

const kubeconfigSchema = z.object({
  'current-context': z.string().min(1),
  contexts: z.array(z.object({ name: z.string(), context: contextSchema })),
  clusters: z.array(z.object({ name: z.string(), cluster: clusterSchema })),
  users: z.array(z.object({ name: z.string(), user: userSchema })),
});

/** Ignoring one of these would connect in another way, or as someone else, than the file says. */
const unsupported = ['insecure-skip-tls-verify', 'proxy-url', 'exec', 'auth-provider', 'username', 'as'];

const readLine = async (path: string): Promise<string> => (await readFile(path, 'utf8')).trim();

function named<Entry extends { name: string }>(entries: Entry[], what: string, name: string): Entry {
  const entry = entries.find((candidate) => candidate.name === name);
  if (!entry) throw new Error(`it has no ${what} named ${JSON.stringify(name)}`);
  return entry;
}

function parseKubeconfig(source: string): z.infer<typeof kubeconfigSchema> {
  const document = parseDocument(source);
  // The parser's own message would quote the line, which may hold a credential.
  const [flaw] = document.errors;
  if (flaw) throw new Error(`line ${flaw.linePos?.[0].line} is not valid YAML`);
  const { data, error } = kubeconfigSchema.safeParse(document.toJS());
  if (data) return data;
  throw new Error(`${error.issues[0]?.path.join('.') || 'its content'} is missing or of the wrong type`);
}

async function accessFrom(path: string): Promise<Access> {
  const config = parseKubeconfig(await readFile(path, 'utf8'));
  const { context } = named(config.contexts, 'context', config['current-context']);
  const { cluster } = named(config.clusters, 'cluster', context.cluster);
  const { user } = named(config.users, 'user', context.user);
  const refused = unsupported.find((key) => cluster[key] || user[key]);
  if (refused)
    throw new Error(`${refused} is not supported; connect directly, with a token or a client certificate`);
  if (!/^https:\/\//i.test(cluster.server)) throw new Error('the server must be an https:// URL');

  const beside = (file: string): string => resolve(dirname(path), file);
  const pem = async (data?: string | null, file?: string | null): Promise<Buffer | undefined> =>
    data ? Buffer.from(data, 'base64') : file ? readFile(beside(file)) : undefined;
  const tls = {
    ca: await pem(cluster['certificate-authority-data'], cluster['certificate-authority']),
    cert: await pem(user['client-certificate-data'], user['client-certificate']),
    key: await pem(user['client-key-data'], user['client-key']),
    servername: cluster['tls-server-name'] || undefined,
  };
  const token = async (): Promise<string | undefined> =>
    user.tokenFile ? readLine(beside(user.tokenFile)) : user.token?.trim();
  if (!(await token()) && !(tls.cert && tls.key))
    throw new Error(`the user ${JSON.stringify(context.user)} has neither a token nor a certificate and key`);
  return { server: cluster.server, namespace: context.namespace || undefined, tls, token };
}

export function readKubeconfig(path: string): Promise<Access> {
  return accessFrom(path).catch((error: Error) => {
    throw new Error(`Cannot use the kubeconfig ${path}: ${error.message}`);
  });
}

export async function readServiceAccount(
  env: NodeJS.ProcessEnv = process.env,
  folder = '/var/run/secrets/kubernetes.io/serviceaccount',
): Promise<Access> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = env;
  if (!host) throw new Error('This is not a Kubernetes pod, so a kubeconfig is needed: pass --kubeconfig');
  return {
    server: `https://${host.includes(':') ? `[${host}]` : host}:${port}`,
    namespace: await readLine(join(folder, 'namespace')),
    tls: { ca: await readFile(join(folder, 'ca.crt')) },
    token: () => readLine(join(folder, 'token')),
  };
}
