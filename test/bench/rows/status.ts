/** `docker-machine status`, from the host's start to its exit. */
import { existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { type Bench, type Driver, measure, median, quantile, withSandbox } from '../bench.ts';
import { latencyMs } from '../model.ts';
import { hostOf, run } from '../processes.ts';

const rounds = 41;
const name = 'web1';
/** The driver whose time the target is a multiple of. */
const baseline = 'go';
/** Our driver once more, as an npm install has it. */
const fromNpm = 'ours, from npm';

const hasDockerMachine = () =>
  process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, 'docker-machine')));

async function prepare(driver: Driver, sandbox, home: string) {
  const host = hostOf(driver, sandbox, home);
  const { config } = await host.create(name);
  const file = {
    ConfigVersion: 3,
    Name: name,
    DriverName: 'ionoscloud',
    Driver: JSON.parse(config),
    HostOptions: { EngineOptions: {}, SwarmOptions: {}, AuthOptions: {} },
  };
  writeFileSync(join(home, 'machines', name, 'config.json'), JSON.stringify(file));
  symlinkSync(driver.path, join(home, 'docker-machine-driver-ionoscloud'));
  const env = { ...host.env, PATH: home + delimiter + host.env.PATH };
  const replay = () => host.state(config);
  const ask = hasDockerMachine()
    ? async () =>
        (await run('docker-machine', ['--bugsnag-api-token=no-report', 'status', name], env)).split('\n')[0]
    : async () => (await replay()).result;
  return { subject: driver.name, cloud: sandbox.cloud, ask, replay, ms: [] };
}

async function compare(bench: Bench, subjects) {
  for (let round = 0; round < rounds; round++) {
    // Each takes every place in the order, so that a change of load favours none.
    for (const index of subjects.keys()) {
      const { subject, cloud, ask, ms } = subjects[(index + round) % subjects.length];
      const asked = await measure(cloud, ask);
      if (asked.result !== 'Running') throw new Error(`${subject} answered ${asked.result}`);
      ms.push(asked.ms);
    }
  }
  const base = subjects.find(({ subject }) => subject === baseline);
  const host = hasDockerMachine() ? 'docker-machine' : 'a stand-in host';
  for (const each of subjects) {
    const { ms, replay } = each;
    const isFromNpm = each.subject === fromNpm;
    const record = ({ what, ...figure }) =>
      bench.record({
        ...figure,
        ...(isFromNpm
          ? { what: `From npm: ${what[0].toLowerCase()}${what.slice(1)}` }
          : { what, subject: each.subject }),
      });
    const detail = { quartiles: [0.25, 0.5, 0.75].map((share) => quantile(ms, share)), rounds };
    record({ what: `Time with ${host}, median`, value: median(ms), unit: 'ms', detail });
    if (base && base !== each) {
      const value = median(ms) / median(base.ms);
      record({
        what: `Time against ${baseline}`,
        value,
        unit: '×',
        target: { atMost: isFromNpm ? 3.5 : 2.5 },
      });
    }
    const peaks = [];
    while (peaks.length < 5) peaks.push((await replay()).peakMib);
    const value = Math.max(...peaks);
    record({ what: "The plugin's peak memory", value, unit: 'MiB', target: { atMost: 70 } });
  }
}

/** Opens a sandbox for each driver, and keeps them all open for the comparison. */
function prepareAndCompare(bench: Bench, [driver, ...others]: Driver[], subjects = []) {
  if (!driver) return compare(bench, subjects);
  return withSandbox({ latency: latencyMs }, async (sandbox) =>
    prepareAndCompare(bench, others, [...subjects, await prepare(driver, sandbox, bench.scratch())]),
  );
}

export async function status(bench: Bench) {
  await run(process.execPath, ['scripts/build.mjs'], process.env);
  return prepareAndCompare(bench, [
    ...bench.drivers,
    { name: fromNpm, path: resolve('dist/ionos-machine.cjs') },
  ]);
}
