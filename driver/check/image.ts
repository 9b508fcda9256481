import { type Cloud, type ImageId, imageId } from '../../cloud-client/index.ts';
import { quote, suggestFromCatalog } from '../../support/text.ts';
import type { Findings } from '../options/problems.ts';
import type { ServerSpec } from '../options/server.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';
import type { Place } from './location.ts';

export interface ImageChoice {
  source: { imageAlias: string } | { image: ImageId };
  name: string;
  /** Only a public image takes an SSH key or a password from the API. */
  public: boolean;
  /** Undefined for a snapshot, which does not say. */
  cloudInit?: boolean;
  /** In GB. */
  size?: number;
}

interface Bootable extends ImageChoice {
  id: ImageId;
  location: string;
  aliases: string[];
}

const isInstallationCd = (alias: string): boolean => /[_-]iso$/i.test(alias);

/** No public Linux image needs a larger disk. */
const largestLinuxImageGb = 20;

/** Undefined when the account may not read them. */
async function listImages(cloud: Cloud): Promise<Bootable[] | undefined> {
  return (await unlessForbidden(cloud.images.list()))
    ?.filter(({ imageType }) => imageType !== 'CDROM')
    .map((image) => ({ ...image, source: { image: image.id }, cloudInit: image.cloudInit !== 'NONE' }));
}

async function listSnapshots(cloud: Cloud): Promise<Bootable[] | undefined> {
  return (await unlessForbidden(cloud.snapshots.list()))?.map((snapshot) => ({
    ...snapshot,
    source: { image: snapshot.id },
    public: false,
    aliases: [],
  }));
}

/** The image as typed, assumed public. If it is wrong, the API refuses the server. */
function unchecked(typed: string): ImageChoice {
  const id = imageId.safeParse(typed.toLowerCase()).data;
  return { source: id ? { image: id } : { imageAlias: typed }, name: typed, public: true, cloudInit: true };
}

function within(places: string[], bootable: Bootable[]): Bootable[] {
  return bootable.filter(({ location }) => places.length === 0 || places.includes(location));
}

function findAlias(aliases: string[], typed: string): string | undefined {
  return aliases.find((known) => known.toLowerCase() === typed.toLowerCase());
}

/** The id that an alias stands for today. Anything else is returned as it is. */
export async function pinImage(cloud: Cloud, typed: string, places: string[]): Promise<string> {
  const images = within(places, (await listImages(cloud)) ?? []);
  return images.find(({ aliases }) => findAlias(aliases, typed))?.id ?? typed;
}

/** By alias, then id, then exact name, then the one name that contains the text. */
export async function chooseImage(
  findings: Findings,
  cloud: Cloud,
  { image: typed, bootDisk }: Pick<ServerSpec, 'image' | 'bootDisk'>,
  { id: place, places, imageAliases }: Place,
): Promise<ImageChoice> {
  const wanted = typed.toLowerCase();
  const refuse = (message: string): ImageChoice => findings.problem('image', message) ?? unchecked(typed);
  const alias = findAlias(imageAliases, typed);
  if (alias && isInstallationCd(alias)) return refuse(`${alias} is an installation CD, not a disk image`);
  // Saves reading the long list of images: a Linux alias has cloud-init, and fits a disk of this size.
  if (alias && !/windows/i.test(alias) && bootDisk.size >= largestLinuxImageGb) return unchecked(alias);

  const [images, snapshots] = await Promise.all([listImages(cloud), alias ? [] : listSnapshots(cloud)]);
  const bootable = [...(images ?? []), ...(snapshots ?? [])];
  const here = within(places, bootable);
  const aliased = here.find(({ aliases }) => findAlias(aliases, typed));
  if (aliased) {
    const name = findAlias(aliased.aliases, typed) ?? typed;
    return { ...aliased, name, source: { imageAlias: name } };
  }
  if (alias) return unchecked(alias);

  const exact = here.filter(({ id, name }) => id === wanted || name.toLowerCase() === wanted);
  if (!images && exact.length === 0) return unchecked(typed);
  const [match, ...others] =
    exact.length > 0 ? exact : here.filter(({ name }) => name.toLowerCase().includes(wanted));
  if (match && (others.length === 0 || places.length === 0)) return match;
  if (match) {
    const some = [match, ...others].slice(0, 6).map(({ name, id }) => `${name} (${id})`);
    return refuse(`${quote(typed)} fits ${others.length + 1} images; give one by id: ${some.join(', ')}`);
  }

  const elsewhere = bootable.find(({ id }) => id === wanted);
  if (elsewhere) return refuse(`${elsewhere.name} is in ${elsewhere.location}, and the machine in ${place}`);
  const list = places.length > 0 ? `images --location ${place}` : 'images';
  if (!imageId.safeParse(wanted).success) {
    const aliases = imageAliases.filter((known) => !isInstallationCd(known));
    const choices = [...new Set([...aliases, ...here.map(({ name }) => name)])];
    return refuse(`${place} has no image ${quote(typed)}; ${suggestFromCatalog(typed, choices, list)}`);
  }
  // It may be a snapshot that the account can use and not list.
  if (!snapshots) return { ...unchecked(typed), public: false, cloudInit: undefined };
  return refuse(
    `no disk image or snapshot has the id ${wanted}; public ids change monthly, aliases do not; see: ionos-machine catalog ${list}`,
  );
}
