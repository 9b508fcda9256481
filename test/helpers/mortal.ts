/** A driver process that can die at any moment, and that is watched for writes it had not put in its ledger. */
import type { HttpRequest, Send } from '../../cloud-client/index.ts';
import { memoryLedgers, type ProcessOptions } from './world.ts';

const never = new Promise<never>(() => {});

const collections = {
  datacenters: ['datacenter'],
  ipblocks: ['ipBlock', 'gatewayIpBlock'],
  lans: ['lan'],
  servers: ['server'],
  volumes: ['volume'],
  natgateways: ['natGateway'],
};

/** Whether the ledger on disk already speaks of this write. */
function isAnnounced(files: Map<string, string>, { method, url, headers, body }: HttpRequest) {
  const [collection, id] = url.match(/\/([a-z]+)(?:\/([0-9a-f-]+))?$/)?.slice(1) ?? [];
  const ledger = files.get(headers['user-agent'].split(' ')[1]);
  const entries = () => JSON.parse(ledger ?? '{"entries":[]}').entries;
  if (method === 'POST' && /\/datacenters\/[^/]+\/labels$/.test(url)) {
    return entries().some(({ name, state }) => name === JSON.parse(body).properties.key && state !== 'gone');
  }
  if (method === 'PATCH' && JSON.parse(body).lans) {
    return entries().some(
      ({ kind, state }) => kind === 'natLink' && (state === 'pending' || state === 'deleting'),
    );
  }
  const wanted = { POST: 'intended', DELETE: 'deleting' }[method];
  if (!wanted || !collections[collection]) return true;
  return entries().some(
    (entry) => collections[collection].includes(entry.kind) && entry.state === wanted && entry.id === id,
  );
}

export interface MortalOptions extends Omit<ProcessOptions, 'intercept' | 'ledgers'> {
  disk?: ReturnType<typeof memoryLedgers>;
  /** `index` counts this process's calls. It may call `die()` before or after delivering. */
  onCall?: (call: {
    request: HttpRequest;
    index: number;
    deliver: () => ReturnType<Send>;
    die: () => Promise<never>;
  }) => ReturnType<Send>;
}

export function mortal(
  world,
  { disk = memoryLedgers(), onCall = ({ deliver }) => deliver(), ...given }: MortalOptions = {},
) {
  /** `moment` differs whenever time has passed, the cloud has changed or the ledger has been saved. */
  const requests: (HttpRequest & { moment: string })[] = [];
  let saves = 0;
  const unannounced: string[] = [];
  const lastSaved = new Map<string, string>();
  let isDead = false;
  let announceDeath: (value: 'died') => void;
  const death = new Promise<'died'>((resolve) => {
    announceDeath = resolve;
  });
  const die = () => {
    isDead = true;
    announceDeath('died');
    return never;
  };
  const unlessDead = (value) => (isDead ? never : value);
  const whileAlive =
    (work) =>
    (...args) =>
      isDead ? never : work(...args);

  const runtime = world.process({
    ...given,
    clock: { now: world.clock.now, sleep: (ms, signal) => world.clock.sleep(ms, signal).then(unlessDead) },
    ledgers: {
      ...disk,
      save: whileAlive(async (ledger) => {
        await disk.save(ledger);
        saves++;
        // Kept apart, since another process may write the same file before our call goes out.
        lastSaved.set(ledger.owner, disk.files.get(ledger.owner));
      }),
      delete: whileAlive(disk.delete),
      cancel: whileAlive(disk.cancel),
    },
    intercept: whileAlive((request, send) => {
      if (request.method !== 'GET' && !isAnnounced(lastSaved, request))
        unannounced.push(`${request.method} ${request.url}`);
      return onCall({
        request,
        index:
          requests.push({ ...request, moment: `${world.clock.now()} ${world.cloud.revision} ${saves}` }) - 1,
        deliver: () => send(request),
        die,
      }).then(unlessDead);
    }),
  });

  /** How the work ended: 'done', 'died', or its error. */
  const attempt = (work: Promise<unknown>) =>
    Promise.race([
      work.then(
        () => 'done',
        (error) => error,
      ),
      death,
    ]);
  return { runtime, disk, requests, unannounced, attempt };
}
