/** Leases and Secrets with the API server's rules for conditional writes, on virtual time. */
import { ApiError } from '../../../service/kubernetes/api.ts';
import { lead } from '../../../service/kubernetes/backend.ts';
import { createVirtualClock } from '../../helpers/virtual-clock.ts';

export const leasePath = '/apis/coordination.k8s.io/v1/namespaces/test/leases/ionos-machine';
export const secretsPath = '/api/v1/namespaces/test/secrets';
export const never = new AbortController().signal;
export const silent = { info() {}, warn() {} };

export function createCluster() {
  const clock = createVirtualClock();
  const objects = new Map();
  let version = 0;

  function store(path, { metadata, ...rest }, uid) {
    objects.set(path, { ...rest, metadata: { ...metadata, uid, resourceVersion: String(++version) } });
    return objects.get(path);
  }

  function handle(call) {
    const { method, query } = call;
    const body = JSON.parse(JSON.stringify(call.body ?? {}));
    const path = method === 'POST' ? `${call.path}/${body.metadata.name}` : call.path;
    const found = objects.get(path);
    if (path === secretsPath) {
      const items = [...objects.values()].filter(({ metadata }) => metadata.labels?.[query.labelSelector]);
      return { metadata: { resourceVersion: String(version) }, items };
    }
    if (method === 'POST' && !found) return store(path, body, `uid${version}`);
    if (!found) throw new ApiError(call, 404, 'absent');
    if (method === 'GET') return found;
    const expected = (body.preconditions ?? body.metadata)?.resourceVersion;
    if (method === 'POST' || (expected && expected !== found.metadata.resourceVersion))
      throw new ApiError(call, 409, 'conflict');
    if (method === 'PUT') return store(path, body, found.metadata.uid);
    objects.delete(path);
    return {};
  }

  function replica(name, { offsetMs = 0 } = {}) {
    let frozenAt: number | undefined;
    const self = {
      /** Decides whether and when a call reaches the server. */
      intercept: (_call, deliver) => deliver(),
      /** As in a suspended virtual machine: it stops renewing, and its clock does not tell it. */
      freeze() {
        frozenAt = clock.now();
      },
      lead: (signal = never, options = {}) => lead(connection, name, signal, options),
    };
    const connection = {
      namespace: 'test',
      logger: silent,
      clock: {
        now: () => (frozenAt ?? clock.now()) + offsetMs,
        async sleep(ms, signal) {
          await clock.sleep(ms, signal);
          if (frozenAt !== undefined) await clock.sleep(Number.POSITIVE_INFINITY, signal);
        },
      },
      api: {
        async send(call) {
          await clock.sleep(1, call.signal);
          const reply = await self.intercept(call, async () => structuredClone(handle(call)));
          await clock.sleep(1);
          return reply;
        },
      },
    };
    return self;
  }

  const stored = (key) => {
    const text = objects.get(`${secretsPath}/ionos-machine.document.pool.${key}`)?.data?.['document.json'];
    return text && JSON.parse(atob(text));
  };

  return {
    clock,
    run: clock.run,
    wait: (ms) => clock.run(clock.sleep(ms)),
    objects,
    handle,
    replica,
    stored,
  };
}

export const noReply = (call) => Promise.reject(new ApiError(call, 0, 'socket hang up'));

/** The next call that matches takes effect, and its reply is lost. */
export function loseReply(replica, matches) {
  const fault = { struck: false };
  replica.intercept = async (call, deliver) => {
    const reply = await deliver();
    if (fault.struck || !matches(call)) return reply;
    fault.struck = true;
    return noReply(call);
  };
  return fault;
}
