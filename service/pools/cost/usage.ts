/** What a pool's nodes are billed for, now and once a plan has been carried out. */
import {
  addressUsage,
  defaultOptions,
  Findings,
  type Options,
  optionsOf,
  readServer,
  specUsage,
  times,
  type Usage,
} from '../../../driver/internal.ts';
import { isBuilt, isOutdated, machineOf, type Node, powerOf } from '../model/node.ts';
import { type PoolRecord, unknownRevision } from '../model/record.ts';
import type { Change } from '../model/views.ts';
import type { Tariff } from './price-cache.ts';

const hasAddress = (node: Node): boolean => machineOf(node)?.hasReservedAddress === true;

/** Undefined for a config that is damaged, or was rebuilt from marks and may not list all that the node has. */
function optionsOfNode(node: Node): Options | undefined {
  try {
    return node.revision === unknownRevision
      ? undefined
      : optionsOf(JSON.parse(machineOf(node)?.config ?? ''));
  } catch {
    return undefined;
  }
}

function nodeUsage({ cpuFamilies }: Tariff, node: Node, isStopped: boolean): Usage {
  const { server } = node;
  const options = optionsOfNode(node);
  if (!options) return [{ oneOf: ['nodes whose record was lost'], quantity: 1 }];
  const asRead = server?.found && {
    cores: server.cores,
    ram: server.ramMb,
    ...(server.cpuFamily && { cpuFamilies: [server.cpuFamily] }),
  };
  const usage = specUsage(readServer(new Findings(), options), cpuFamilies.get(options.location) ?? [], {
    ...asRead,
    isDeallocated: isStopped,
  });
  if (isBuilt(node) && server?.found !== false) return [...usage, addressUsage(Number(hasAddress(node)))];
  // A node that is being made or removed, or has lost its server, may have any part of this.
  return [...usage, addressUsage(1)].map((item) => ({ ...item, optional: true }));
}

/** Nodes that are alike are worked out once, so that a large pool costs no more than one pass over it. */
export function nodesUsage(tariff: Tariff, nodes: readonly Node[], power?: PoolRecord['power']): Usage {
  const groups = new Map<string, { usage: Usage; count: number }>();
  for (const node of nodes.filter(machineOf)) {
    const { revision, server } = node;
    const isStopped = power ? power === 'off' : powerOf(node) === 'off';
    const size = server?.found ? [server.cores, server.ramMb, server.cpuFamily] : server?.found;
    const key = [revision, isBuilt(node), isStopped, hasAddress(node), size].join();
    const group = groups.get(key) ?? { usage: nodeUsage(tariff, node, isStopped), count: 0 };
    group.count++;
    groups.set(key, group);
  }
  return [...groups.values()].flatMap(({ usage, count }) => times(count, usage));
}

/** An existing datacenter overrules the default location, and an existing LAN `privateLan`. A built node shows both. */
export function newNodeUsage({ cpuFamilies }: Tariff, record: PoolRecord, nodes: readonly Node[]): Usage {
  const options = { ...defaultOptions, ...record.template.machine };
  const sibling = nodes.find((node) => isBuilt(node) && node.revision === record.revision);
  const location = sibling ? machineOf(sibling)?.location : record.template.machine.location;
  const reserves = sibling ? hasAddress(sibling) : !options.privateLan && options.nicIps.length === 0;
  const offered = cpuFamilies.get(location ?? '') ?? [...cpuFamilies.values()].flat();
  return [
    ...specUsage(readServer(new Findings(), options), offered),
    { ...addressUsage(Number(reserves)), optional: (!sibling && options.lanId !== '') || undefined },
  ];
}

/** After the plan's changes and, if outdated nodes outlast those, after a roll too. */
export function plannedUsage(
  tariff: Tariff,
  record: PoolRecord,
  nodes: readonly Node[],
  changes: Change[],
): { after: Usage; afterRoll?: Usage } {
  const going = new Set(
    changes
      .filter(({ action, deferred }) => !deferred && (action === 'delete' || action === 'replace'))
      .map(({ node }) => node),
  );
  const kept = nodes.filter((node) => isBuilt(node) && !going.has(node.name));
  const makesNodes = record.power === 'on' && !record.removing;
  const newNode = newNodeUsage(tariff, record, nodes);
  const filledUp = (staying: Node[]): Usage => [
    ...nodesUsage(tariff, staying, record.power),
    ...times(makesNodes ? Math.max(0, record.target - staying.length) : 0, newNode),
  ];
  const current = kept.filter((node) => !isOutdated(node, record));
  return {
    after: filledUp(kept),
    afterRoll: makesNodes && current.length < kept.length ? filledUp(current) : undefined,
  };
}
