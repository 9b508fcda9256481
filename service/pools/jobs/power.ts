import { openMachine } from '../context.ts';
import type { Job } from './job.ts';

/** Brings the node to the pool's power state. It never makes a server. */
export async function power(job: Job): Promise<void> {
  const { pool, node, signal, say } = job;
  const stops = pool.record.power === 'off';
  if (stops) {
    await job.balancers.awaitRemoval(job);
    if (pool.record.power === 'on') return;
  }
  say(stops ? 'Stopping' : 'Starting');
  // Stored first, so that after a crash the node is not taken to be as it was.
  await pool.save(node, { state: stops ? 'stopping' : 'starting' });
  const machine = openMachine(pool.context, node, say);
  await machine.power(stops ? 'stop' : 'start', { signal });
  const config = machine.config();
  const started = node.record.awaitsJoin ? 'joining' : 'running';
  const address = config.IPAddress || undefined;
  await pool.save(node, { state: stops ? 'stopped' : started, config, address, error: undefined });
}
