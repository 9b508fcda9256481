/** A pool from 0 to 100 nodes and back, with the real commands. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Bench, expectCount, measure, withSandbox } from '../bench.ts';
import { createLimitMs, drawModel, latencyMs, removeLimitMs } from '../model.ts';
import { environment, run } from '../processes.ts';

const size = 100;
const startMs = 15_000;

export function pool(bench: Bench) {
  const model = drawModel(bench.random);
  return withSandbox({ ...model, latency: latencyMs }, async (sandbox) => {
    const { cloud } = sandbox;
    const home = bench.scratch();
    const command = (...args) => run(bench.cli, ['pool', ...args], environment(sandbox, home));
    const file = join(home, 'pool.json');
    writeFileSync(file, JSON.stringify({ name: 'web', min: 0, max: size }));
    await bench.takeTurn(startMs);
    await command('apply', file);

    async function scale(what: string, target: number, limitMs: number) {
      const { ms, calls, throttled } = await measure(cloud, () => command('scale', 'web', String(target)));
      expectCount('servers', cloud.resources('server').length, target);
      const detail = { ms, limitMs, calls, throttled };
      bench.record({ what, value: ms / limitMs, unit: '× limit', target: { atMost: 1.15 }, detail });
    }
    await scale(`Time from 0 to ${size} nodes`, size, createLimitMs(model.delays, size));
    await scale('Time back to 0', 0, removeLimitMs(model.delays, size));
    expectCount('resources', cloud.resources().length, 0);
  });
}
