/** Labels on a node's server, for what must outlast the store: that the node is protected, and which cluster it is in. */
import { type Cloud, datacenterId, type LabelTarget, serverId } from '../../cloud-client/index.ts';
import { clusterKey, findLabel, protectedKey } from '../ledger/labels.ts';
import type { MachineSummary } from './summary.ts';

function serverOf(machine: MachineSummary): LabelTarget {
  return {
    kind: 'server',
    datacenterId: datacenterId.parse(machine.place?.datacenter),
    id: serverId.parse(machine.serverId),
  };
}

export function setClusterLabel(cloud: Cloud, machine: MachineSummary, value: string): Promise<void> {
  return cloud.labels.set(serverOf(machine), clusterKey, value);
}

export function setProtectionLabel(cloud: Cloud, machine: MachineSummary): Promise<void> {
  return cloud.labels.set(serverOf(machine), protectedKey, machine.owner ?? '');
}

export function removeProtectionLabel(cloud: Cloud, machine: MachineSummary): Promise<void> {
  return cloud.labels.remove(serverOf(machine), protectedKey);
}

export async function hasProtectionLabel(cloud: Cloud, machine: MachineSummary): Promise<boolean> {
  return findLabel(await cloud.labels.list(serverOf(machine)), protectedKey) !== undefined;
}
