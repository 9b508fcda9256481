/** Notices nodes that vanished, or whose power someone else changed. One round covers every pool. */

import { Machine, type PowerState, ServerGoneError } from '../../../driver/internal.ts';
import { messageOf } from '../../../support/errors.ts';
import { type Context, openMachine } from '../context.ts';
import type { Node } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import type { NodeRecord } from '../store/records.ts';

const shortestRoundMs = 30_000;
/** Twenty calls a minute. */
const msPerCall = 3000;
const nodesPerCall = 500;

interface Patient {
  pool: Pool;
  node: Node;
  record: NodeRecord;
  machine: Machine;
}

function isIdle({ job, leaving, record }: Node): boolean {
  return !job && !leaving && (record.state === 'running' || record.state === 'stopped');
}

function patientsOf(pool: Pool): Patient[] {
  return pool.roster
    .all()
    .filter(isIdle)
    .flatMap((node) => {
      try {
        return [{ pool, node, record: node.record, machine: openMachine(pool.context, node) }];
      } catch (error) {
        const fields = { pool: pool.name, node: node.record.name, error: messageOf(error) };
        pool.context.logger.warn(fields, 'cannot check a node');
        return [];
      }
    });
}

function treat({ pool, node, record }: Patient, found: PowerState | Error | undefined): void {
  // Whatever changed the node since it was asked about knows better.
  if (node.record !== record || !isIdle(node)) return;
  if (found instanceof ServerGoneError) pool.update(node, { lost: 'its server has vanished' });
  else if (found === 'Running' && record.state === 'stopped') pool.note(node, { state: 'running' });
  else if ((found === 'Stopped' || found === 'Error') && record.state === 'running')
    pool.note(node, { state: 'stopped' });
}

/** Resolves with about how many calls it took. */
async function round({ halt, logger }: Context, pools: Pool[]): Promise<number> {
  const patients = pools.flatMap(patientsOf);
  const machines = patients.map(({ machine }) => machine);
  const states = await Machine.states(machines, { signal: halt });
  halt.throwIfAborted();
  for (const [index, patient] of patients.entries()) treat(patient, states[index]);
  for (const pool of pools) pool.wake();
  const errors = states.filter((state) => state instanceof Error && !(state instanceof ServerGoneError));
  if (errors.length > 0)
    logger.warn({ nodes: errors.length, error: messageOf(errors[0]) }, 'cannot check nodes');
  const datacenters = new Set(patients.map(({ record }) => record.config?.DatacenterId));
  return datacenters.size + patients.length / nodesPerCall;
}

/** Runs until the engine stops. The first round comes at once, so that a short-lived command heals too. */
export async function watchHealth(context: Context, pools: () => Pool[]): Promise<void> {
  const { runtime, halt, logger } = context;
  for (let waitMs = 0; !halt.aborted; ) {
    try {
      await runtime.clock.sleep(waitMs, halt);
      waitMs = shortestRoundMs;
      waitMs = Math.max(waitMs, msPerCall * (await round(context, pools())));
    } catch (error) {
      if (!halt.aborted) logger.warn({ error: messageOf(error) }, 'cannot check nodes');
    }
  }
}
