import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { RunFolder } from '../../cli/doctor/runs.ts';
import { createCli } from '../helpers/cli.ts';

const runsOf = ({ store }) => readdirSync(join(store, 'ionoscloud', 'doctor'));

/** Presses Ctrl-C once the first server is posted, and again at the next call when `twice`. */
function interruptedRun(cli, twice = false) {
  let pressed = 0;
  const onCall = (call) => {
    if (pressed === 0 ? !/^POST .*servers$/.test(call) : pressed > 1 || !twice) return;
    pressed++;
    cli.signals.emit('SIGINT');
  };
  return cli.run('doctor --live --yes', { onCall });
}

describe('doctor', () => {
  test('prints its results as JSON, and exits with 1 when one failed', async () => {
    const cli = createCli();
    const { results } = await cli.json('doctor');
    expect(results).toContainEqual({
      verdict: 'ok',
      check: 'credential',
      detail: 'a token, from IONOSCLOUD_TOKEN',
    });
    const { code, stdout } = await cli.run('doctor --live --yes --token revoked');
    expect([code, cli.kinds()]).toEqual([1, []]);
    expect(stdout).toMatch(/^FAILED +login: .*\n +Check that the token/m);
  });

  test.each([
    ['doctor --live', undefined, 2, 'confirm with --yes'],
    ['doctor --live', 'n\n', 1, 'with 3 servers'],
    ['doctor --live --yes --location de/tlx', undefined, 2, 'did you mean "de/txl"'],
    ['doctor --live --clean-up', undefined, 2, 'cannot be used with'],
    ['doctor --clean-up ../machines', undefined, 2, "takes a run's id"],
  ])('%s, answered %j, writes nothing', async (line, answer, expected, words) => {
    const calls = [];
    const { code, stderr } = await createCli().run(line, { answer, onCall: (call) => calls.push(call) });
    expect([code, stderr]).toEqual([expected, expect.stringContaining(words)]);
    expect(calls.filter((call) => !call.startsWith('GET'))).toEqual([]);
  });

  test('Ctrl-C leaves nothing', async () => {
    const cli = createCli();
    expect((await interruptedRun(cli)).code).toBe(130);
    expect([cli.kinds(), runsOf(cli)]).toEqual([[], []]);
  });

  test('a run that was halted is reported, and --clean-up finishes it once it is safe to', async () => {
    const cli = createCli();
    expect((await interruptedRun(cli, true)).code).toBe(4);
    const [runId] = runsOf(cli);
    expect((await cli.run('doctor')).stdout).toContain(`run ${runId}: this live run has not finished`);

    const lock = await new RunFolder(cli.store, runId).lock();
    expect((await cli.run('doctor --clean-up')).stdout).toContain('still at work');
    await lock.release();
    expect((await cli.run('doctor --clean-up --endpoint http://127.0.0.1:2')).code).toBe(4);
    expect(cli.kinds()).toContain('server');

    expect((await cli.run('doctor --clean-up')).code).toBe(0);
    expect([cli.kinds(), runsOf(cli)]).toEqual([[], []]);
  });

  test("--clean-up needs only the datacenter's name when the store is lost", async () => {
    const cli = createCli();
    await interruptedRun(cli, true);
    const { name } = cli.cloud.resources('datacenter')[0].properties;
    const env = { MACHINE_STORAGE_PATH: join(cli.home, 'other') };
    expect((await cli.run(`doctor --clean-up ${name}`, { env })).code).toBe(0);
    expect(cli.kinds()).toEqual([]);
  });
});
