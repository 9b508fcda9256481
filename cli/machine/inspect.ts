/** `inspect`: what the store knows of one machine or node, without its secrets. */
import { isDeepStrictEqual } from 'node:util';
import {
  defaultOptions,
  type LedgerData,
  type MachineConfig,
  type OptionName,
  type Options,
  optionsIn,
  optionTable,
} from '../../driver/internal.ts';
import type { Cell } from '../output.ts';
import type { Session } from '../session.ts';
import { findTarget, type Target } from './find.ts';
import { loginOf } from './ssh.ts';

/** User data counts, since it often holds passwords and join tokens. */
const secretOptions: OptionName[] = [
  'token',
  'password',
  'imagePassword',
  'cloudInit',
  'cloudInitB64',
  'rancherProvisionUserData',
];

/** Leaves out those that the config lacks, as one rebuilt from a ledger does: a default would be a guess. */
function storedOptions(config: MachineConfig, { network }: LedgerData): Partial<Options> {
  const stored = optionsIn(config);
  const options = {
    ...stored,
    // A create stores the ids that it found under these options' keys. The ledger has those that the user gave.
    datacenterId: network.givenDatacenterId ?? '',
    lanId: network.givenLanId ?? '',
    natId: network.givenGatewayId ?? '',
  };
  return Object.fromEntries(
    optionTable
      .filter(({ name }) => name in stored)
      .map(({ name }) => [name, secretOptions.includes(name) && options[name] ? '(hidden)' : options[name]]),
  );
}

/** Named fields only: a config of the Go driver's may hold secrets under keys that we do not know. */
async function describe({ machine, node }: Target, env: NodeJS.ProcessEnv) {
  await machine.complete();
  const config = machine.config();
  const ledger = await machine.ledger();
  const text = (value: unknown): string | undefined => (typeof value === 'string' && value) || undefined;
  return {
    name: machine.name,
    pool: node?.pool,
    nodeState: node?.state,
    revision: node?.revision,
    owner: machine.owner,
    // The Go driver recorded neither.
    installation: ledger.inherited ? undefined : ledger.installation,
    createdAt: ledger.inherited ? undefined : ledger.createdAt,
    phase: ledger.phase,
    address: text(config.IPAddress),
    privateAddress: text(config.PrivateIPAddress),
    ipv6Address: text(config.IPv6Address),
    location: text(config.Location),
    datacenterId: text(config.DatacenterId),
    lanId: text(config.LanId),
    gatewayId: text(config.NatId),
    serverId: text(config.ServerId),
    volumeId: text(config.VolumeId),
    ipBlockId: text(config.IpBlockId),
    ssh: loginOf(machine, env),
    options: storedOptions(config, ledger),
  };
}

function printDescription(session: Session, found: Awaited<ReturnType<typeof describe>>): void {
  const { ssh, options } = found;
  const facts: [string, Cell][] = [
    ['Name', found.name],
    ['Pool', found.pool && `${found.pool} (${found.nodeState}, revision ${found.revision})`],
    ['Created', found.createdAt],
    ['Ledger', `${found.phase}, owner id ${found.owner}`],
    ['Installation', found.installation],
    ['Address', found.address],
    ['Private address', found.privateAddress],
    ['IPv6 address', found.ipv6Address],
    ['Location', found.location],
    ['Datacenter', found.datacenterId],
    ['LAN', found.lanId],
    ['NAT gateway', found.gatewayId],
    ['Server', found.serverId],
    ['Boot volume', found.volumeId],
    ['IP block', found.ipBlockId],
    ['SSH login', `${ssh.user}, port ${ssh.port}`],
    ['SSH key', ssh.keyPath ?? 'none in this store'],
  ];
  session.table(
    ['FIELD', 'VALUE'],
    facts.filter(([, value]) => value),
  );

  const sizeOptions: OptionName[] =
    options.serverType === 'CUBE' ? ['template'] : ['cores', 'ram', 'diskSize', 'diskType'];
  const alwaysShown = ['serverType', 'image', ...sizeOptions];
  const shown = optionTable
    .filter(({ name }) => (options[name] ?? '') !== '')
    .filter(
      ({ name }) => alwaysShown.includes(name) || !isDeepStrictEqual(options[name], defaultOptions[name]),
    );
  session.print('');
  session.table(
    ['OPTION', 'VALUE'],
    shown.map(({ name, flag }) => [flag.replace('ionoscloud-', '--'), [options[name]].flat().join(', ')]),
  );
}

export async function inspect(session: Session, name: string): Promise<void> {
  const found = await describe(await findTarget(await session.openStore(), name), session.env);
  session.result(found, () => printDescription(session, found));
}
