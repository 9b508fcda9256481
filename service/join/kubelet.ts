/** Kubelet settings, by their names in a KubeletConfiguration. kubeadm takes them as a patch; RKE2 and K3s as flags. */
import { isIP } from 'node:net';
import * as z from 'zod';
import { suggest } from '../../support/text.ts';
import {
  closed,
  listOf,
  mapOf,
  matching,
  oneOf,
  type Path,
  type Problem,
  text,
  toggle,
  whole,
} from '../template/values.ts';

type Value = string | number | boolean | string[] | Record<string, string | boolean>;
export type KubeletSettings = Partial<Record<string, Value>>;

const amount = '\\d+(\\.\\d+)?(m|[kMGTPE]|[KMGTPE]i)?';
const quantity = matching(new RegExp(`^${amount}$`), 'a quantity such as 500m or 1Gi');
const threshold = matching(
  new RegExp(`^(${amount}|(100|\\d{1,2}(\\.\\d+)?)%)$`),
  'a quantity such as 500Mi, or a percentage',
);
const duration = matching(/^(\d+(\.\d+)?(ms|s|m|h))+$/, 'a duration such as 30s or 1m30s');
const count = (least: number): z.ZodType<number> => whole(least, 2 ** 31 - 1);

function keyedBy(keys: string[], value: z.ZodType<string>): z.ZodType<Record<string, string>> {
  const key = z.string().refine((typed) => keys.includes(typed), {
    error: ({ input }) => `is not a valid key; ${suggest(String(input), keys)}`,
  });
  return mapOf(key, value);
}

const resources = ['cpu', 'memory', 'ephemeral-storage', 'pid'];
const signals = [
  'memory.available',
  'nodefs.available',
  'nodefs.inodesFree',
  'imagefs.available',
  'imagefs.inodesFree',
  'pid.available',
];

/** Each setting's values, and the kubelet's flag for it where there is one. */
const settings: Record<string, [schema: z.ZodType<Value>, flag?: string]> = {
  maxPods: [count(1), 'max-pods'],
  podsPerCore: [count(0), 'pods-per-core'],
  podPidsLimit: [count(-1), 'pod-max-pids'],
  kubeReserved: [keyedBy(resources, quantity), 'kube-reserved'],
  systemReserved: [keyedBy(resources, quantity), 'system-reserved'],
  reservedSystemCPUs: [
    matching(/^\d+(-\d+)?(,\d+(-\d+)?)*$/, 'a list of CPUs such as 0-1,4'),
    'reserved-cpus',
  ],
  evictionHard: [keyedBy(signals, threshold), 'eviction-hard'],
  evictionSoft: [keyedBy(signals, threshold), 'eviction-soft'],
  evictionSoftGracePeriod: [keyedBy(signals, duration), 'eviction-soft-grace-period'],
  evictionMaxPodGracePeriod: [count(0), 'eviction-max-pod-grace-period'],
  imageGCHighThresholdPercent: [whole(0, 100), 'image-gc-high-threshold'],
  imageGCLowThresholdPercent: [whole(0, 100), 'image-gc-low-threshold'],
  serializeImagePulls: [toggle, 'serialize-image-pulls'],
  registryPullQPS: [count(0), 'registry-qps'],
  registryBurst: [count(0), 'registry-burst'],
  containerLogMaxSize: [quantity, 'container-log-max-size'],
  containerLogMaxFiles: [count(2), 'container-log-max-files'],
  cgroupDriver: [oneOf(['systemd', 'cgroupfs']), 'cgroup-driver'],
  cpuCFSQuota: [toggle, 'cpu-cfs-quota'],
  cpuManagerPolicy: [oneOf(['none', 'static']), 'cpu-manager-policy'],
  topologyManagerPolicy: [
    oneOf(['none', 'best-effort', 'restricted', 'single-numa-node']),
    'topology-manager-policy',
  ],
  clusterDNS: [listOf(text.refine((address) => isIP(address) !== 0, 'must be an IP address')), 'cluster-dns'],
  clusterDomain: [matching(/^[a-z0-9][a-z0-9.-]{0,252}$/, 'a domain name'), 'cluster-domain'],
  resolvConf: [matching(/^\/[^\p{Cc}]*$/u, 'an absolute path'), 'resolv-conf'],
  failSwapOn: [toggle, 'fail-swap-on'],
  protectKernelDefaults: [toggle, 'protect-kernel-defaults'],
  seccompDefault: [toggle, 'seccomp-default'],
  serverTLSBootstrap: [toggle, 'rotate-server-certificates'],
  allowedUnsafeSysctls: [
    listOf(matching(/^[a-z0-9][\w./-]*\*?$/, 'a sysctl such as net.core.somaxconn')),
    'allowed-unsafe-sysctls',
  ],
  featureGates: [
    mapOf(z.string().regex(/^[A-Z]\w*$/, 'is not the name of a feature gate'), toggle),
    'feature-gates',
  ],
  nodeStatusUpdateFrequency: [duration, 'node-status-update-frequency'],
  shutdownGracePeriod: [duration],
  shutdownGracePeriodCriticalPods: [duration],
};

export const kubeletSettingNames: readonly string[] = Object.keys(settings);

export const kubeletSchema: z.ZodType<KubeletSettings> = closed(
  Object.fromEntries(Object.entries(settings).map(([name, [schema]]) => [name, schema.optional()])),
);

const flagRefusals: Record<string, string> = {
  config: 'would make the kubelet load another file, and leave the generated configuration unused',
  'config-dir': 'would let other files override the generated configuration',
  'provider-id': 'is set at boot, to ionos://<server id>',
  'hostname-override': 'would give every node the same name',
  'node-labels': 'would override the labels; use join.labels',
  'register-with-taints': 'would override the taints; use join.taints',
  ...Object.fromEntries(
    Object.entries(settings).flatMap(([name, [, flag]]) =>
      flag ? [[flag, `would override the kubelet's configuration; use join.kubelet.${name}`]] : [],
    ),
  ),
};

export const kubeletArgsSchema: z.ZodType<Record<string, string>> = mapOf(
  z
    .string()
    .regex(/^[a-z][a-z0-9-]*$/, 'is not the name of a kubelet flag; leave out the leading dashes')
    .refine((flag) => !Object.hasOwn(flagRefusals, flag), {
      error: ({ input }) => flagRefusals[String(input)],
    }),
  // kubeadm writes these unquoted into one variable, which systemd splits into words.
  matching(/^[^\s"'\\$`\p{Cc}]+$/u, 'one word without quotes, backslashes or $'),
);

const unitMs: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

function milliseconds(typed: Value = ''): number {
  const parts = [...String(typed).matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return parts.reduce((sum, [, number, unit = '']) => sum + Number(number) * (unitMs[unit] ?? 0), 0);
}

/** Combinations with which the kubelet refuses to start, or that would not reach it. */
export function kubeletProblems(kubelet: KubeletSettings, asFlags: boolean, at: Path): Problem[] {
  const problems: Problem[] = [];
  const refuse = (name: string, message: string): void =>
    void problems.push({ path: [...at, name], atKey: true, message });
  const keysOf = (name: string): string[] => Object.keys(kubelet[name] ?? {});
  for (const name of asFlags ? Object.keys(kubelet) : []) {
    if (!settings[name]?.[1])
      refuse(name, 'applies only to kubeadm: RKE2 and K3s take flags, and it has none');
  }
  for (const signal of keysOf('evictionSoft')) {
    if (!keysOf('evictionSoftGracePeriod').includes(signal))
      refuse('evictionSoft', `needs an evictionSoftGracePeriod for ${signal}`);
  }
  const { imageGCLowThresholdPercent: low = 80, imageGCHighThresholdPercent: high = 85 } = kubelet;
  if (low >= high) {
    const given =
      'imageGCLowThresholdPercent' in kubelet ? 'imageGCLowThresholdPercent' : 'imageGCHighThresholdPercent';
    refuse(given, `the low threshold (${low}) must be below the high one (${high})`);
  }
  const reservesCpu =
    kubelet.reservedSystemCPUs || [...keysOf('kubeReserved'), ...keysOf('systemReserved')].includes('cpu');
  if (kubelet.cpuManagerPolicy === 'static' && !reservesCpu) {
    refuse('cpuManagerPolicy', 'static needs reservedSystemCPUs, or cpu in kubeReserved or systemReserved');
  }
  if (milliseconds(kubelet.shutdownGracePeriodCriticalPods) > milliseconds(kubelet.shutdownGracePeriod)) {
    refuse('shutdownGracePeriodCriticalPods', 'must not be longer than shutdownGracePeriod');
  }
  return problems;
}

/** As `flag=value`. */
export function kubeletFlags(kubelet: KubeletSettings): string[] {
  return Object.entries(kubelet).map(([name, value]) => {
    const separator = name === 'evictionHard' || name === 'evictionSoft' ? '<' : '=';
    const isMap = typeof value === 'object' && !Array.isArray(value);
    return `${settings[name]?.[1]}=${isMap ? Object.entries(value).map((pair) => pair.join(separator)) : value}`;
  });
}
