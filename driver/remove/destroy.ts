/** The only module that deletes a machine's resources, and only with a proof. gateway.ts undoes a link and its rules. */
import {
  type Cloud,
  datacenterId,
  ipBlockId,
  lanId,
  natGatewayId,
  type RequestId,
  serverId,
  volumeId,
} from '../../cloud-client/index.ts';
import type { Proof } from '../ledger/proof.ts';
import { type Removal, report } from './removal.ts';

function send(cloud: Cloud, { kind, id, datacenterId: within }: Proof): Promise<RequestId> {
  switch (kind) {
    case 'datacenter':
      return cloud.datacenters.delete(datacenterId.parse(id));
    case 'ipBlock':
    case 'gatewayIpBlock':
      return cloud.ipBlocks.delete(ipBlockId.parse(id));
    case 'lan':
      return cloud.lans.delete(datacenterId.parse(within), lanId.parse(id));
    case 'natGateway':
      return cloud.natGateways.delete(datacenterId.parse(within), natGatewayId.parse(id));
    case 'server':
      return cloud.servers.delete(datacenterId.parse(within), serverId.parse(id));
    case 'volume':
      return cloud.volumes.delete(datacenterId.parse(within), volumeId.parse(id));
  }
}

/** Resolves when IONOS says that the resource is gone. */
export async function destroy(removal: Removal, proof: Proof): Promise<void> {
  const { cloud, ledger } = removal;
  const { kind, id, name, evidence } = proof;
  if (!removal.preview) {
    const inside = kind === 'datacenter' ? undefined : proof.datacenterId;
    // One that another machine made has no entry here yet.
    const entry = await ledger.include({
      kind,
      id,
      name,
      datacenterId: inside,
      origin: 'borrowed',
      state: 'deleting',
      note: evidence,
    });
    await ledger.update(entry, { state: 'deleting', requestId: undefined });
    const requestId = await send(cloud, proof);
    await ledger.update(entry, { requestId });
    await cloud.requests.wait(requestId, { expectedMs: kind === 'server' ? 12_000 : 4000 });
    if (inside) removal.versions.countOwnChange(inside);
    await ledger.update(entry, { state: 'gone' });
  }
  report(removal, 'delete', proof, evidence);
}
