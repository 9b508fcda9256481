import { Ids } from './ids.ts';
import type { Properties } from './types.ts';

/** Something that the API offers and nobody makes through it. */
export interface Offer {
  id: string;
  type: 'image' | 'snapshot' | 'template' | 'location';
  properties: Properties;
}

const familiesByLocation: Record<string, [name: string, ...families: string[]]> = {
  'de/fra': ['frankfurt', 'INTEL_SKYLAKE', 'INTEL_ICELAKE', 'AMD_EPYC'],
  'de/fra/2': ['frankfurt-east', 'INTEL_SIERRAFOREST', 'AMD_EPYC'],
  'de/txl': ['berlin', 'INTEL_SKYLAKE', 'INTEL_ICELAKE', 'AMD_EPYC'],
  'de/fkb': ['karlsruhe', 'INTEL_XEON'],
  'es/vit': ['logrono', 'INTEL_SKYLAKE'],
  'fr/par': ['paris', 'INTEL_ICELAKE', 'AMD_EPYC'],
  'gb/lhr': ['london', 'INTEL_SKYLAKE', 'INTEL_ICELAKE'],
  'gb/bhx': ['worcester', 'INTEL_ICELAKE', 'AMD_EPYC'],
  'us/las': ['lasvegas', 'INTEL_XEON', 'INTEL_ICELAKE', 'AMD_EPYC'],
  'us/ewr': ['newark', 'INTEL_XEON', 'AMD_EPYC'],
  'us/mci': ['lenexa', 'INTEL_ICELAKE', 'AMD_EPYC'],
};

export const offeredLocations = Object.keys(familiesByLocation);
export const offeredFeatures = [
  'SSD',
  'MULTIPLE_CPU',
  'cloud-init',
  'cloud-init-private-image',
  'cube',
  'flow-logs',
];

export const metroRegion = (location: unknown): string => String(location).split('/', 2).join('/');
export const cpuFamilies = (location: unknown): string[] =>
  familiesByLocation[String(location)]?.slice(1) ?? [];

export function cpuArchitecture(location: unknown): Properties[] {
  return cpuFamilies(location).map((cpuFamily) => ({
    cpuFamily,
    maxCores: 62,
    maxRam: 245_760,
    vendor: cpuFamily.startsWith('AMD') ? 'AuthenticAMD' : 'GenuineIntel',
  }));
}

export function locations(images: Offer[]): Offer[] {
  return offeredLocations.map((id) => ({
    id,
    type: 'location',
    properties: {
      name: familiesByLocation[id]?.[0],
      metroRegion: metroRegion(id),
      features: offeredFeatures,
      imageAliases: images
        .filter((image) => image.properties.location === metroRegion(id))
        .flatMap((image) => image.properties.imageAliases ?? []),
      cpuArchitecture: cpuArchitecture(id),
    },
  }));
}

export function imageOffer(id: string, type: 'image' | 'snapshot', properties: Properties): Offer {
  const common = { description: null, location: 'us/las', size: 3, licenceType: 'LINUX' };
  const ofImages = { imageType: 'HDD', public: true, imageAliases: [], cloudInit: 'V1' };
  return { id, type, properties: { ...common, ...(type === 'image' && ofImages), ...properties } };
}

const imagesInEveryRegion: Properties[] = [
  {
    name: 'ubuntu-24.04-live-server-amd64.iso',
    imageType: 'CDROM',
    cloudInit: 'NONE',
    imageAliases: ['ubuntu:24.04_iso'],
  },
  { name: 'ubuntu-24.04-server-cloudimg-amd64', imageAliases: ['ubuntu:latest', 'ubuntu:24.04'] },
  { name: 'ubuntu-22.04-server-cloudimg-amd64', imageAliases: ['ubuntu:22.04'] },
  // The longer name comes first, to catch a client that takes the first partial match.
  { name: 'ubuntu-20.04-amd64-2023-10-01', imageAliases: ['ubuntu:20.04'] },
  { name: 'ubuntu-20.04-amd64' },
  { name: 'debian-12-genericcloud-amd64', imageAliases: ['debian:latest', 'debian:12'] },
  {
    name: 'windows-2022-server',
    licenceType: 'WINDOWS2022',
    cloudInit: 'NONE',
    size: 20,
    imageAliases: ['windows:2022'],
  },
  { name: 'private-linux', public: false },
  { name: 'private-linux-plain', public: false, cloudInit: 'NONE' },
];

// The catalogue has the same ids in every sandbox, as the real one has for every customer.
const ids = new Ids(0x1a7a1095);

export const offeredImages: Offer[] = offeredLocations
  .filter((id) => id === metroRegion(id))
  .flatMap((location) => [
    ...imagesInEveryRegion.map((image) => imageOffer(ids.uuid(), 'image', { ...image, location })),
    imageOffer(ids.uuid(), 'snapshot', { name: 'golden-snapshot', size: 10, location }),
  ]);

export const offeredTemplates: Offer[] = [
  { name: 'Basic Cube XS', cores: 1, ram: 2048, storageSize: 60 },
  { name: 'Basic Cube S', cores: 2, ram: 4096, storageSize: 120 },
  { name: 'Basic Cube M', cores: 4, ram: 8192, storageSize: 240 },
  { name: 'Basic Cube L', cores: 8, ram: 16_384, storageSize: 480 },
  { name: 'Basic Cube XL', cores: 16, ram: 32_768, storageSize: 960 },
].map((size) => ({ id: ids.uuid(), type: 'template', properties: { ...size, category: 'Basic Templates' } }));
