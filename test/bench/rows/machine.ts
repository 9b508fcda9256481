/** One machine in an empty account, through a real plugin process. */
import { type Bench, type Driver, expectCount, measure, median, times, withSandbox } from '../bench.ts';
import { createLimitMs, drawModel, latencyMs, removeLimitMs } from '../model.ts';
import { hostOf } from '../processes.ts';

const startMs = 700;

/** Makes a machine and returns `next`'s measurement, on as many sandboxes as there are runs and drivers. */
async function compare(bench: Bench, name: string, next, targets: { ratio: number; calls?: number }) {
  const models = times(bench.runs, () => drawModel(bench.random));
  const once = (driver: Driver, model) =>
    withSandbox({ ...model, latency: latencyMs }, async (sandbox) => {
      await bench.takeTurn(startMs);
      const host = hostOf(driver, sandbox, bench.scratch());
      const created = await measure(sandbox.cloud, () => host.create(name));
      expectCount('servers', sandbox.cloud.resources('server').length, 1);
      const { ms, calls, limitMs, left } = await next({ ...model, cloud: sandbox.cloud, host, created });
      return { ms, calls, limitMs, left };
    });
  await Promise.all(
    bench.drivers.map(async (driver) => {
      const detail = await Promise.all(models.map((model) => once(driver, model)));
      const ratios = detail.map(({ ms, limitMs }) => ms / limitMs);
      const time = { subject: driver.name, unit: '× limit', target: { atMost: targets.ratio } };
      bench.record({ ...time, what: 'Time, median', value: median(ratios), detail });
      bench.record({ ...time, what: 'Time, slowest', value: Math.max(...ratios) });
      bench.record({
        subject: driver.name,
        what: 'Calls, most',
        value: Math.max(...detail.map(({ calls }) => calls)),
        unit: '',
        target: targets.calls && { atMost: targets.calls },
      });
      if (!detail[0].left) return;
      const value = Math.max(...detail.map(({ left }) => left.length));
      bench.record({ subject: driver.name, what: 'Resources left', value, unit: '', target: { atMost: 0 } });
    }),
  );
}

const creation = ({ created, delays }) => ({ ...created, limitMs: createLimitMs(delays) });

async function removal({ created, delays, cloud, host }) {
  const removed = await measure(cloud, () => host.remove(created.result.config));
  expectCount('servers', cloud.resources('server').length, 0);
  return { ...removed, limitMs: removeLimitMs(delays), left: cloud.resources().map(({ kind }) => kind) };
}

export const create = (bench: Bench) => compare(bench, 'web1', creation, { ratio: 1.05, calls: 60 });

export const runner = (bench: Bench) =>
  compare(bench, 'runner-abcd1234-auto-1767607200-9f3c2a1b', creation, { ratio: 1.05 });

export const remove = (bench: Bench) => compare(bench, 'web1', removal, { ratio: 1.15 });
