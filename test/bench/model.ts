/** The cloud that the benchmark assumes, and the least time that any client could take in it. */
import { usualRateLimits } from '../../sandbox/settings.ts';
import { usualDelays } from '../helpers/world.ts';

export const latencyMs = 40;

type Delays = typeof usualDelays;
type Bucket = { perMinute: number; burst: number };

/** A server takes within a ninth of its usual time, so that no polling schedule fits by luck. */
export function drawModel(random: () => number) {
  const server = Math.round(usualDelays['server.create'] * (1 + (2 * random() - 1) / 9));
  return { delays: { ...usualDelays, 'server.create': server }, rateLimits: true };
}

/** When the last of so many calls can be sent, from a full bucket. */
function lastCallMs(calls: number, { perMinute, burst }: Bucket) {
  return (Math.max(0, calls - burst) * 60_000) / perMinute;
}

/** A machine is an IP block and a server. The servers wait for the datacenter and the LAN. */
export function createLimitMs(delays: Delays, machines = 1) {
  const network = Math.max(delays['datacenter.create'] + delays['lan.create'], delays['ipblock.create']);
  return Math.max(network, lastCallMs(2 * machines, usualRateLimits.write)) + delays['server.create'];
}

/** A machine is a label, a server, a volume and an IP block. Then go the LAN and the datacenter, one after the other. */
export function removeLimitMs(delays: Delays, machines = 1) {
  const lastWrite = lastCallMs(4 * machines, usualRateLimits.write);
  return Math.max(delays['server.delete'], lastWrite) + 3 * delays.default;
}

/** The same two limits where a datacenter does one thing at a time. IP blocks belong to none. */
export function queuedLimitsMs(delays: Delays, machines: number) {
  return {
    create: delays['datacenter.create'] + delays['lan.create'] + machines * delays['server.create'],
    remove: machines * (delays['server.delete'] + delays.default) + 2 * delays.default,
  };
}
