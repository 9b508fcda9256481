/** The `catalog` commands. They only read. */
import { type Cloud, hasKind } from '../../cloud-client/index.ts';
import {
  CheckError,
  connectToAccount,
  defaultOptions,
  Findings,
  findPlace,
  ignoreErrors,
  listProducts,
  monthlyPrice,
  type Options,
  priceListOf,
  thingsBilledBy,
  whyNoPrices,
} from '../../driver/internal.ts';
import { plural } from '../../support/text.ts';
import { madeUpNotice } from '../cost.ts';
import { CliError } from '../exit.ts';
import type { Session } from '../session.ts';
import { quotasOf } from './quota.ts';

interface Choices {
  location?: string;
  all?: boolean;
}

type List = (session: Session, cloud: Cloud, choices: Choices) => Promise<void>;

const byText = (one: string, other: string): number => one.localeCompare(other, 'en', { numeric: true });

const locations: List = async (session, cloud) => {
  const rows = (await cloud.locations.list())
    .map(({ id, name, cpuArchitecture, features }) => ({ id, name, cpuFamilies: cpuArchitecture, features }))
    .sort((one, other) => byText(one.id, other.id));
  session.result(rows, () =>
    session.table(
      ['LOCATION', 'NAME', 'CPU FAMILIES'],
      rows.map(({ id, name, cpuFamilies }) => [
        id,
        name,
        cpuFamilies.map(({ cpuFamily }) => cpuFamily).join(', '),
      ]),
    ),
  );
};

const images: List = async (session, cloud, { location }) => {
  const [known, listed, snapshots] = await Promise.all([
    ignoreErrors(['forbidden'], cloud.locations.list()),
    cloud.images.list(),
    ignoreErrors(['forbidden'], cloud.snapshots.list()),
  ]);
  const findings = new Findings();
  const place = findPlace(findings, known, location?.trim().toLowerCase() || defaultOptions.location);
  if (findings.problems.length > 0) throw new CheckError(findings.problems);
  const rows = [
    ...listed
      .filter(({ imageType }) => imageType !== 'CDROM')
      .map((image) => ({
        ...image,
        kind: image.public ? 'public' : 'private',
        cloudInit: image.cloudInit !== 'NONE',
      })),
    // A snapshot does not say whether it has cloud-init.
    ...(snapshots ?? []).map((snapshot) => ({ ...snapshot, kind: 'snapshot', aliases: [], cloudInit: null })),
  ]
    .filter((image) => place.places.includes(image.location))
    .map(({ id, name, kind, aliases, cloudInit, size, location: where }) => ({
      id,
      name,
      kind,
      location: where,
      aliases,
      cloudInit,
      sizeGb: size,
    }))
    .sort(
      (one, other) =>
        Number(other.aliases.length > 0) - Number(one.aliases.length > 0) || byText(one.name, other.name),
    );
  session.result(rows, () => {
    session.table(
      ['ALIASES', 'NAME', 'KIND', 'CLOUD-INIT', 'SIZE', 'ID'],
      rows.map(({ aliases, name, kind, cloudInit, sizeGb, id }) => [
        aliases.join(', ') || '-',
        name,
        kind,
        cloudInit === null ? 'unknown' : cloudInit ? 'yes' : 'no',
        `${Math.ceil(sizeGb)} GB`,
        id,
      ]),
    );
    if (!location) session.say(`These are in ${place.id}, the default location. --location shows another.`);
  });
  if (!snapshots) session.say('warning: this credential may not list snapshots, so they are left out');
};

const cubes: List = async (session, cloud) => {
  const rows = (await cloud.templates.list())
    .filter(({ hasGpus }) => !hasGpus)
    .map(({ id, name, cores, ram, storageSize }) => ({ id, name, cores, ramMb: ram, diskGb: storageSize }))
    .sort((one, other) => one.cores - other.cores || one.ramMb - other.ramMb);
  session.result(rows, () =>
    session.table(
      ['TEMPLATE', 'CORES', 'RAM', 'DISK', 'ID'],
      rows.map(({ name, cores, ramMb, diskGb, id }) => [
        name,
        cores,
        `${ramMb / 1024} GB`,
        `${diskGb} GB`,
        id,
      ]),
    ),
  );
};

const quota: List = async (session, cloud) => {
  const [contract] = await cloud.contracts.list();
  if (!contract) throw new CliError('IONOS lists no contract for this credential');
  const quotas = quotasOf(contract.limits);
  session.result({ contract: contract.contractNumber, quotas }, () => {
    session.print(`Contract ${contract.contractNumber}`);
    session.table(
      ['RESOURCE', 'USED', 'LIMIT', 'FREE', 'LARGEST'],
      quotas.map(({ resource, unit, used, limit, free, largest }) => [
        resource,
        ...[used, limit, free, largest].map((amount) =>
          amount === undefined ? '-' : `${amount} ${unit ?? ''}`.trim(),
        ),
      ]),
    );
  });
};

const prices: List = async (session, cloud, { all }) => {
  const products = await listProducts(cloud);
  const list = priceListOf(products);
  const madeUp = 'madeUp' in list && list.madeUp;
  const rows = products
    .map((product) => {
      const monthly = monthlyPrice(product);
      // Six decimals are enough for any price, and hide the noise of binary fractions.
      return { ...product, monthly: monthly && Number(monthly.toFixed(6)), usedFor: thingsBilledBy(product) };
    })
    .filter(({ usedFor }) => all || usedFor.length > 0);
  session.result({ madeUp, prices: rows }, () => {
    session.table(
      ['METER', 'DESCRIPTION', 'PRICE', 'UNIT', '30 DAYS', 'USED FOR'],
      rows.map(({ meterId, description, price, currency, unit, monthly, usedFor, deprecated }) => [
        meterId,
        `${description}${deprecated ? ' (deprecated)' : ''}`,
        price === undefined ? 'unknown' : `${price} ${currency}`,
        unit,
        monthly === undefined ? '-' : `${monthly} ${currency}`,
        usedFor.join(', '),
      ]),
    );
    if (madeUp) session.print(`These are ${madeUpNotice}, not IONOS's.`);
  });
  const others = products.length - rows.length;
  if (others > 0 && !session.json) session.say(`--all shows ${plural(others, 'more meter')}.`);
};

const lists = { locations, images, cubes, quota, prices };

export async function showList(
  session: Session,
  name: keyof typeof lists,
  { location, ...access }: Partial<Options>,
  { all }: Choices,
): Promise<void> {
  const { cloud } = await connectToAccount((await session.openStore()).runtime, access);
  try {
    await lists[name](session, cloud, { location, all });
  } catch (error) {
    // The error itself is passed on, since --json reports its kind.
    const isAboutPrices =
      hasKind(error, 'unauthorized', 'forbidden', 'unavailable') && error.path.startsWith('/billing');
    const refusal = isAboutPrices ? whyNoPrices(error) : undefined;
    if (refusal?.isDenied) session.say(`Prices are unknown: ${refusal.unavailable}.`);
    else if (hasKind(error, 'forbidden')) session.say(`This credential may not read the catalog's ${name}.`);
    throw error;
  }
}
