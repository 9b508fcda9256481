import { type Cloud, type ImageId, imageId, type Location } from '../../cloud-client/index.ts';
import { unlessForbidden } from '../errors.ts';
import { type Findings, quote, suggest } from '../options/problems.ts';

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

async function listBootable(cloud: Cloud): Promise<Bootable[] | undefined> {
  const [images, snapshots] = await Promise.all([
    unlessForbidden(cloud.images.list()),
    unlessForbidden(cloud.snapshots.list()),
  ]);
  if (!images) return undefined;
  return [
    ...images
      .filter(({ imageType }) => imageType !== 'CDROM')
      .map((image) => ({ ...image, source: { image: image.id }, cloudInit: image.cloudInit !== 'NONE' })),
    ...(snapshots ?? []).map((snapshot) => ({
      ...snapshot,
      source: { image: snapshot.id },
      public: false,
      aliases: [],
    })),
  ];
}

/** When nothing can be looked up, the API is left to judge. */
function unchecked(typed: string): ImageChoice {
  const id = imageId.safeParse(typed.toLowerCase()).data;
  return { source: id ? { image: id } : { imageAlias: typed }, name: typed, public: true, cloudInit: true };
}

/** The id that an alias stands for today. Anything else is returned as it is. */
export async function pinImage(cloud: Cloud, typed: string, places: string[]): Promise<string> {
  const bootable = (await listBootable(cloud)) ?? [];
  const alias = typed.toLowerCase();
  const image = bootable.find(
    ({ location, aliases }) =>
      places.includes(location) && aliases.some((known) => known.toLowerCase() === alias),
  );
  return image?.id ?? typed;
}

/** By alias, then id, then exact name, then the one name that contains the text. */
export async function chooseImage(
  findings: Findings,
  cloud: Cloud,
  typed: string,
  { places, imageAliases }: { places: string[] } & Pick<Location, 'imageAliases'>,
): Promise<ImageChoice> {
  const wanted = typed.toLowerCase();
  const alias = imageAliases.find((known) => known.toLowerCase() === wanted);
  if (alias) return unchecked(alias);
  const bootable = await listBootable(cloud);
  if (!bootable) return unchecked(typed);

  const here = bootable.filter(({ location }) => places.includes(location));
  const aliased = here.flatMap(({ aliases }) => aliases).find((known) => known.toLowerCase() === wanted);
  if (aliased) return unchecked(aliased);
  const exact = here.filter(({ id, name }) => id === wanted || name.toLowerCase() === wanted);
  const [match, ...others] =
    exact.length > 0 ? exact : here.filter(({ name }) => name.toLowerCase().includes(wanted));
  if (match && others.length === 0) return match;

  const elsewhere = bootable.find(({ id }) => id === wanted);
  if (match) {
    const some = [match, ...others].slice(0, 6).map(({ name, id }) => `${name} (${id})`);
    findings.problem(
      'image',
      `${quote(typed)} fits ${others.length + 1} images; give one by id: ${some.join(', ')}`,
    );
  } else if (elsewhere) {
    findings.problem(
      'image',
      `${elsewhere.name} is in ${elsewhere.location}, and the machine in ${places[0]}`,
    );
  } else if (imageId.safeParse(wanted).success) {
    findings.problem(
      'image',
      `no disk image or snapshot has the id ${wanted}; public ids change monthly, aliases do not`,
    );
  } else {
    const choices = [...imageAliases, ...here.map(({ name }) => name)];
    findings.problem('image', `${places[0]} has no image ${quote(typed)}; ${suggest(typed, choices)}`);
  }
  return unchecked(typed);
}
