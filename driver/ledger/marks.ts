/**
 * The mark that travels inside a create request, in a name or a description. Labels take a second call,
 * which a dying process may never make. `im1` is the format's version.
 */

export interface Mark {
  /** Random, and new for each creation. */
  owner: string;
  /** The store that the machine was made from. */
  installation: string;
  pool?: string;
}

export const ownerIdLength = 16;
export const installationIdLength = 8;

// A mark ends its text. With anything after it, the name is one that a person made from ours.
const markPattern = /(?:^| )im1-([a-z0-9]{16})-([a-z0-9]{8})(?:-([a-z0-9]{1,16}))?(?: gateway)?$/;
const gatewaySuffix = ' gateway';

export function randomId(random: () => number, length: number): string {
  return Array.from({ length }, () => Math.floor(random() * 36).toString(36)).join('');
}

export function marked(text: string, { owner, installation, pool }: Mark): string {
  return `${text} im1-${owner}-${installation}${pool ? `-${pool}` : ''}`;
}

export function readMark(text: string): Mark | undefined {
  const [, owner, installation, pool] = markPattern.exec(text) ?? [];
  return owner && installation ? { owner, installation, pool } : undefined;
}

/** A server keeps the user's name, so its NICs bear the mark. A volume would not do: it can be moved. */
export function serverMark({ nics }: { nics: { name: string }[] }): Mark | undefined {
  return nics.map(({ name }) => readMark(name)).find(Boolean);
}

/** Volumes are made with their server, so a much later one that bears its mark is someone's copy. */
export function isLaterCopy(volume: { createdDate: string }, servers: { createdDate: string }[]): boolean {
  const madeAt = Date.parse(volume.createdDate);
  return (
    servers.length > 0 && servers.every(({ createdDate }) => madeAt > Date.parse(createdDate) + 10 * 60_000)
  );
}

/** The name without its mark. */
export function unmarked(text: string): string {
  return text.slice(0, markPattern.exec(text)?.index);
}

export function datacenterDescription(mark: Mark): string {
  return marked('Made by ionos-machine, which deletes it once it is empty.', mark);
}

/** A gateway's address outlives the machine that reserved it, so its name must differ from that of the machine's own. */
export function gatewayBlockName(gatewayName: string, mark: Mark): string {
  return marked(gatewayName, mark) + gatewaySuffix;
}

export function isGatewayBlockName(name: string): boolean {
  return name.endsWith(gatewaySuffix) && readMark(name) !== undefined;
}
