/** The cluster as its administrator sees it, who also stands in for the kubelets and controllers. */
import { inject } from 'vitest';
import { readKubeconfig } from '../../../service/kubernetes/access.ts';
import { unlessStatus } from '../../../service/kubernetes/api.ts';
import { createApi } from '../../../service/kubernetes/client.ts';

export const kubeconfigs = inject('kubeconfigs');
export const nodes = '/api/v1/nodes';
export const pods = '/api/v1/namespaces/default/pods';
export const attachments = '/apis/storage.k8s.io/v1/volumeattachments';
export const budgets = '/apis/policy/v1/namespaces/default/poddisruptionbudgets';
export const secrets = '/api/v1/namespaces/ionos-machine/secrets';
export const leases = '/apis/coordination.k8s.io/v1/namespaces/ionos-machine/leases';

export async function signIn(kubeconfig) {
  const api = createApi(await readKubeconfig(kubeconfig));
  const contentType = 'application/merge-patch+json';
  return {
    api,
    get: (path) => unlessStatus([404], api.send({ method: 'GET', path })),
    post: (path, body) => api.send({ method: 'POST', path, body }),
    patch: (path, body) => api.send({ method: 'PATCH', path, body, contentType }),
    delete: (path) => api.send({ method: 'DELETE', path, body: { gracePeriodSeconds: 0 } }),
  };
}

export const admin = await signIn(kubeconfigs.admin);

export const namesIn = async (path) => (await admin.get(path)).items.map(({ metadata }) => metadata.name);

export async function clear() {
  for (const path of [nodes, pods, secrets, leases, attachments, budgets]) await admin.delete(path);
}

const conditions = (ready) => ({
  status: { conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] },
});

const notReady = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };

/** As the kubelet reports it. Then, as the node controller does, the taint is made to match. */
export async function setReady(name, ready = true, cluster = admin) {
  const { spec } = await cluster.patch(`${nodes}/${name}/status`, conditions(ready));
  const others = (spec.taints ?? []).filter(({ key }) => key !== notReady.key);
  await cluster.patch(`${nodes}/${name}`, { spec: { taints: ready ? others : [...others, notReady] } });
}

/** The API server gives every new Node the not-ready taint. */
export async function addNode(name, providerID, ready = true, { cluster = admin, taints = [] } = {}) {
  await cluster.post(nodes, { metadata: { name }, spec: { providerID, taints }, ...conditions(false) });
  if (ready) await setReady(name, true, cluster);
}

export const daemonSet = {
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  name: 'agent',
  uid: 'agent',
  controller: true,
};

export async function addPod(name, nodeName, metadata = {}, more = {}) {
  const spec = { nodeName, ...more, containers: [{ name: 'main', image: 'none' }] };
  await admin.post(pods, { metadata: { name, ...metadata }, spec });
  await admin.patch(`${pods}/${name}/status`, { status: { phase: 'Running', ...conditions(true).status } });
}

export const evicted = async () =>
  (await admin.get(pods)).items.flatMap(({ metadata }) => (metadata.deletionTimestamp ? metadata.name : []));

/** What the controller would report of a budget that needs one pod. */
export const budgetAllowing = (disruptionsAllowed) => ({
  status: {
    observedGeneration: 1,
    disruptionsAllowed,
    desiredHealthy: 1,
    currentHealthy: 1 + disruptionsAllowed,
  },
});

/** A disruption budget that allows nothing, and the way to let one pod go. */
export async function addBudget(name, matchLabels) {
  await admin.post(budgets, { metadata: { name }, spec: { minAvailable: 1, selector: { matchLabels } } });
  const allow = (disruptionsAllowed) =>
    admin.patch(`${budgets}/${name}/status`, budgetAllowing(disruptionsAllowed));
  await allow(0);
  return () => allow(1);
}
