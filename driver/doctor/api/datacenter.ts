/** A new datacenter: its mark, its request in the log, its labels, and who else can see it. */
import { type Cloud, type DatacenterId, hasKind, type RequestId } from '../../../cloud-client/index.ts';
import { messageOf } from '../../../support/errors.ts';
import { identify } from '../../account/identity.ts';
import { datacenterDescription } from '../../ledger/marks.ts';
import { hasTag, madeBy } from '../../run/request-log.ts';
import { nameOf } from '../names.ts';
import { type ApiProbe, findPost, judgeLag } from './probe.ts';

export interface NewDatacenter {
  id: DatacenterId;
  requestId: RequestId;
}

async function probeRequestLog(probe: ApiProbe, { id, requestId }: NewDatacenter): Promise<void> {
  const { report, mark } = probe;
  const find = async (filter: Parameters<typeof findPost>[2]) => {
    const found = await findPost(probe, requestId, filter);
    return found === 'unreadable' ? undefined : found;
  };
  const request = await find({ url: '/datacenters' });
  report.judge('the request log shows the User-Agent', request && hasTag(request, mark.owner));
  report.judge('the request log can be filtered by User-Agent', await find({ headers: mark.owner }));
  report.note('the request log can be filtered by body', Boolean(await find({ body: mark.owner })));
  report.judge("a datacenter's request names it among its targets", request && madeBy(request) === id);
}

export async function probeNewDatacenter(probe: ApiProbe): Promise<NewDatacenter> {
  const { report, cloud, runId, mark, location, madeIds } = probe;
  const name = nameOf(runId, 'api');
  const description = datacenterDescription(mark);
  const { resource, requestId } = await cloud.datacenters.create({ name, description, location });
  const { id } = resource;
  madeIds.add(id);

  const findRequest = () => findPost(probe, requestId, { url: '/datacenters' });
  const logIsReadable = (await findRequest()) !== 'unreadable';
  if (logIsReadable) await judgeLag(probe, 'a new request is in the log', findRequest);
  else report.add('untested', 'the request log', 'it cannot be listed');

  await cloud.requests.wait(requestId);
  await judgeLag(probe, 'a built datacenter is listed by name', async () =>
    (await cloud.datacenters.list({ name })).some((found) => found.id === id),
  );
  const built = await cloud.datacenters.get(id);
  report.judge("a datacenter's description keeps its mark", built?.description === description);
  if (logIsReadable) await probeRequestLog(probe, { id, requestId });
  return { id, requestId };
}

export async function probeLabels({ report, cloud }: ApiProbe, id: DatacenterId): Promise<void> {
  const target = { kind: 'datacenter', id } as const;
  const [key, value] = ['im1'.padEnd(63, 'k'), '0'.padEnd(63, 'v')];
  const storedValue = async () => (await cloud.labels.list(target)).find((label) => label.key === key)?.value;

  await cloud.labels.set(target, key, value);
  report.judge(
    'a label with a key and a value of 63 characters is listed at once',
    (await storedValue()) === value,
  );
  await cloud.labels.set(target, key, 'changed');
  report.judge("a label's value can be replaced", (await storedValue()) === 'changed');
  report.judge(
    "a label is in the contract's list of labels",
    (await cloud.labels.listAll({ key: 'im1' })).some(({ resourceId }) => resourceId === id),
  );
  await cloud.labels.remove(target, key);
  report.judge('a removed label is gone at once', (await storedValue()) === undefined);
}

async function answerFor(cloud: Cloud, id: DatacenterId): Promise<'200' | '403' | '404'> {
  try {
    return (await cloud.datacenters.get(id)) ? '200' : '404';
  } catch (error) {
    if (hasKind(error, 'forbidden')) return '403';
    throw error;
  }
}

/** The driver believes that a resource is gone only when its maker says so, or a user who may list users. */
export async function probeSecondUser(
  probe: ApiProbe,
  { id, requestId }: NewDatacenter,
  second: Cloud | undefined,
): Promise<void> {
  const { report, cloud } = probe;
  const check = "a user who may list users sees other users' datacenters";
  const advice =
    'Set IONOS_DOCTOR_SECOND_TOKEN to the token of another user of the contract, who is no administrator';
  const skip = (reason: string): void => report.add('untested', 'what another user sees', reason, advice);
  if (!second) return skip('there is no second credential');
  try {
    const [ours, theirs] = [await identify(cloud), await identify(second)];
    if (ours.user === theirs.user) return skip('the second token is of the same user');
    if (ours.contract !== theirs.contract)
      return skip('the second token is not known to be of the same contract');

    const mayListUsers = await second.users.canAdminister();
    const isListed = (await second.datacenters.list()).some((found) => found.id === id);
    const answer = await answerFor(second, id);
    const request = await findPost({ ...probe, cloud: second }, requestId, { url: '/datacenters' });
    const who = mayListUsers ? 'an administrator' : 'a user who is no administrator';
    if (mayListUsers) report.judge(check, isListed && answer === '200');
    report.note(`${who} finds another user's datacenter in the list`, isListed);
    report.note(`${who} reads that datacenter by its id`, `HTTP ${answer}`);
    report.note(`${who} finds another user's request in the log`, typeof request === 'object');
  } catch (error) {
    probe.signal.throwIfAborted();
    skip(messageOf(error));
  }
}
