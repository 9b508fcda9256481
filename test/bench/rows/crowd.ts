/** Fifty plugin processes that share no disk, and all want the same new datacenter. */
import { type Bench, type Driver, measure, times, withSandbox } from '../bench.ts';
import { createLimitMs, drawModel, latencyMs } from '../model.ts';
import { hostOf } from '../processes.ts';

const size = 50;
const startMs = 15_000;

async function crowdOf(bench: Bench, { name: subject }: Driver, hosts, cloud, limitMs: number) {
  const { result, ms, calls, throttled } = await measure(cloud, () =>
    Promise.allSettled(hosts.map((host, index) => host.create(`web-pool1-${index}`))),
  );
  const errors = result.flatMap(({ reason }) => reason?.message ?? []);
  const record = (what, value, unit, target, detail?) =>
    bench.record({ subject, what, value, unit, target, detail });
  record(`Failed creates of ${size}`, errors.length, '', { atMost: 0 }, [...new Set(errors)]);
  record('Datacenters in the end', cloud.resources('datacenter').length, '', { atMost: 1 });
  record('Time until the last ends', ms / limitMs, '× limit', { atMost: 1.5 }, { ms, limitMs });
  record('Calls answered 429', (100 * throttled) / calls, '%', { under: 10 }, { calls, throttled });
}

export async function crowd(bench: Bench) {
  const model = drawModel(bench.random);
  await Promise.all(
    bench.drivers.map((driver) =>
      withSandbox({ ...model, latency: latencyMs }, async (sandbox) => {
        await bench.takeTurn(startMs);
        const hosts = times(size, () => hostOf(driver, sandbox, bench.scratch()));
        await crowdOf(bench, driver, hosts, sandbox.cloud, createLimitMs(model.delays, size));
      }),
    ),
  );
}
