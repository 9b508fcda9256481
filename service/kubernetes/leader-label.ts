/** Marks the leader's pod with the label that the Service selects. A standby can then be ready, and get no calls. */
import * as z from 'zod';
import { messageOf } from '../../support/errors.ts';
import { type Connection, listAll, unlessStatus } from './api.ts';

const label = 'ionos-machine/leader';
const intervalMs = 5000;

const podSchema = z.object({ metadata: z.object({ name: z.string() }) });

async function moveLabel({ api, namespace }: Connection, pod: string, signal: AbortSignal): Promise<void> {
  const path = `/api/v1/namespaces/${namespace}/pods`;
  const setLabel = (name: string, value: string | null): Promise<unknown> =>
    api.send({
      method: 'PATCH',
      path: `${path}/${encodeURIComponent(name)}`,
      body: { metadata: { labels: { [label]: value } } },
      contentType: 'application/merge-patch+json',
      signal,
    });
  const { items } = await listAll(
    api,
    { path, query: { labelSelector: `${label}=true` }, signal },
    podSchema,
  );
  const labelled = items.map(({ metadata }) => metadata.name);
  if (!labelled.includes(pod)) await setLabel(pod, 'true');
  // A leader that was killed or cut off could not remove its own.
  for (const other of labelled.filter((name) => name !== pod))
    await unlessStatus([404], setLabel(other, null));
}

/** Runs until `signal` fires. It keeps looking, since a former leader's patch may arrive late. */
export async function keepLeaderLabel(
  connection: Connection,
  pod: string,
  signal: AbortSignal,
): Promise<void> {
  const { clock, logger } = connection;
  while (!signal.aborted) {
    await moveLabel(connection, pod, signal).catch((error: unknown) => {
      if (!signal.aborted)
        logger.warn(
          { error: messageOf(error) },
          'Cannot label this pod as the leader, so the Service may not reach it',
        );
    });
    await clock.sleep(intervalMs, signal).catch(() => {});
  }
}
