/** Pools and nodes as the commands and the APIs show them. */
import { plural, some } from '../../../support/text.ts';
import { healthOf, problemOf, type Situation, tooManyUnhealthy } from '../decide/health.ts';
import { policyOf } from '../decide/policy.ts';
import { type NodeRecord, unknownRevision } from '../store/records.ts';
import type { NodeView, PoolView, Reading } from '../types.ts';
import { configText, isOutdated, isProtected, type Node, providerIdOf } from './node.ts';

/** Something in the cloud that bears a pool's mark and is none of its nodes. */
export interface Stray {
  /** What its record would be. Its config holds a ledger that was drawn from the marks. */
  record: NodeRecord;
  mark: { owner: string; installation: string; pool?: string };
  /** This installation made it. */
  isOwn: boolean;
  hasServer: boolean;
}

/** What has been read of the cloud and the cluster for a pool as a whole. */
export interface Observed {
  cloud: Reading;
  /** In monotonic time. */
  cloudFreshUntil: number;
  /** The account has been searched for the pool's marks. Until then, no node is made. */
  surveyed?: boolean;
  surveyError?: string;
  strays: Stray[];
  cluster?: Reading;
  clusterIsFresh?: boolean;
  /** In monotonic time. The pool's observed time has been counted up to here. */
  clusterConfirmedAt?: number;
}

export type PoolStatus = Required<Pick<PoolView, 'settled' | 'holds'>>;

function resizedTo(node: Node): NodeView['resized'] {
  const { server, record } = node;
  const { Cores, Ram, ServerType } = record.config ?? {};
  if (!server?.found || ServerType === 'CUBE' || Cores === undefined) return undefined;
  return server.cores === Cores && server.ramMb === Ram
    ? undefined
    : { cores: server.cores, ramMb: server.ramMb };
}

export function viewOfNode(node: Node, situation: Situation): NodeView {
  const { record, leaving, server } = node;
  const {
    pool,
    name,
    owner,
    state,
    serverId,
    address,
    revision,
    error,
    createdAt,
    config,
    failedAt,
    keptUntil,
  } = record;
  node.view ??= {
    pool,
    name,
    owner,
    state: leaving ? 'deleting' : state,
    serverId,
    providerId: serverId && providerIdOf(serverId),
    address,
    revision,
    outdated: isOutdated(node, situation.record),
    progress: node.progress,
    error,
    createdAt,
    deletingSince: keptUntil ? undefined : (node.releasedAt ?? (config && failedAt) ?? leaving?.since),
    health: healthOf(node, situation),
    problem: problemOf(node, situation),
    reason: leaving?.reason,
    zone: (server?.found && server.zone) || record.zone,
    location: configText(node, 'Location'),
    // A config that was rebuilt from marks has only the default.
    image: revision === unknownRevision ? undefined : configText(node, 'Image'),
    resized: resizedTo(node),
    protected: isProtected(node, situation.record) || undefined,
    keptUntil,
  };
  return node.view;
}

export function strayWarnings(strays: Stray[]): string[] {
  const foreign = strays.filter(({ isOwn }) => !isOwn);
  const leftovers = strays.filter(({ isOwn, hasServer }) => isOwn && !hasServer);
  const names = (list: Stray[]): string => some(list.map(({ record }) => record.name));
  const installations = some([...new Set(foreign.map(({ mark }) => mark.installation))]);
  return [
    foreign.length > 0 &&
      `another installation (${installations}) made ${plural(foreign.length, 'machine')} for a pool of this name, left alone and billed: ${names(foreign)}. If its store is lost for good, pool apply --adopt takes them over`,
    leftovers.length > 0 &&
      `a disk or address without a server is left of ${names(leftovers)}; pool rm deletes it, and gc shows it`,
  ].filter((warning) => warning !== false);
}

export function protectedWarnings({ record, nodes }: Pick<Situation, 'record' | 'nodes'>): string[] {
  const passedOver = nodes.filter((node) => isProtected(node, record) && isOutdated(node, record));
  if (passedOver.length === 0) return [];
  return [
    `rollouts pass over the outdated but protected ${some(passedOver.map((node) => node.record.name))}`,
  ];
}

function warningsOf(situation: Situation, { strays }: Observed, { holds }: PoolStatus): string[] {
  const tooMany = tooManyUnhealthy(situation);
  return [
    ...strayWarnings(strays),
    ...(tooMany && !holds.includes(tooMany) ? [tooMany] : []),
    ...protectedWarnings(situation),
  ];
}

/** A node's record goes only after its Node, and that is looked for even if the pool joins no cluster. */
function removalHolds({ record, nodes }: Situation, { cluster }: Observed): string[] {
  if (!record.removing || nodes.length === 0 || !cluster?.error) return [];
  return [
    `the removal deletes the servers, and then waits for the cluster, to delete their Nodes. If the cluster is gone for good, stop the service if one runs, and run pool rm ${record.template.name} without --cluster or --kubeconfig`,
  ];
}

export function viewOfPool(
  situation: Situation,
  observed: Observed,
  status: PoolStatus,
  recordLost: boolean,
): PoolView {
  const { record, nodes, knowledge } = situation;
  const { template, target, power, removing, revision, shape, rollout } = record;
  const { surge, unavailable } = policyOf(record);
  const surveyError = observed.surveyed ? undefined : observed.surveyError;
  return {
    name: template.name,
    min: template.min,
    max: template.max,
    target,
    power,
    removing,
    revision,
    template,
    shape,
    rollout: rollout && { batch: surge || unavailable, paused: rollout.paused, pausedBy: rollout.pausedBy },
    nodes: nodes.map((node) => viewOfNode(node, situation)),
    settled: status.settled,
    holds: [...status.holds, ...removalHolds(situation, observed)],
    cloud: { ...observed.cloud, error: observed.cloud.error ?? surveyError },
    cluster: knowledge.cluster === 'none' ? undefined : (observed.cluster ?? {}),
    warnings: warningsOf(situation, observed, status),
    recordLost: recordLost || undefined,
  };
}
