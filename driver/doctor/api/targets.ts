import type { Accepted } from '../../../cloud-client/index.ts';
import { madeBy } from '../../run/request-log.ts';
import { type DatacenterProbe, findPost } from './probe.ts';

/** When the reply to a POST is lost, the request's targets are how the driver learns the id of what it made. */
export async function probeTargets(
  probe: DatacenterProbe,
  noun: string,
  { resource, requestId }: Accepted<{ id: string }>,
): Promise<void> {
  const { report, datacenter } = probe;
  const check = `a ${noun}'s request names it among its targets`;
  const request = await findPost(probe, requestId, { url: datacenter });
  if (request === 'unreadable') return report.add('untested', check, 'the request log cannot be listed');
  report.judge(check, request && madeBy(request) === resource.id);
  if (!request) return;
  report.note(
    `the targets of a ${noun}'s request`,
    request.targets.map(({ type }) => type).join(', ') || 'none',
  );
  const own = request.targets.find(({ id }) => id === resource.id);
  if (own)
    report.note(`a ${noun}'s target has the datacenter's id in its href`, own.path.includes(datacenter));
}
