/** Someone else in the same account, who puts things in and on what the driver made, and deletes some of it. */
import { ownerOf } from '../../helpers/judge.ts';

const disk = { name: 'pvc', type: 'HDD', size: 1, licenceType: 'OTHER' };

export async function actAsOutsider(
  { cloud, clock },
  { between, oneOf },
  meddled: Set<string>,
  forMs: number,
) {
  const user = cloud.outsider({ instant: false });
  const any = (kind: string) =>
    oneOf(cloud.resources(kind).filter(({ made, builtAt }) => ownerOf(made) && builtAt !== undefined));
  const parentPath = ({ path }) => path.split('/').slice(0, 3).join('/');
  const acts = [
    (datacenter = any('datacenter')) => user.create(`${datacenter.path}/volumes`, disk),
    (datacenter = any('datacenter')) =>
      user.create(`${datacenter.path}/lans`, { name: 'theirs', public: false }),
    (server = any('server')) => user.create(`${server.path}/volumes`, disk),
    (lan = any('lan')) =>
      user.create(
        `${parentPath(lan)}/servers`,
        { name: 'theirs', cores: 1, ram: 1024 },
        { nics: [{ properties: { lan: Number(lan.id) } }] },
      ),
    (lan = any('lan')) =>
      user.create(`${parentPath(lan)}/applicationloadbalancers`, {
        name: 'theirs',
        listenerLan: Number(lan.id),
        targetLan: Number(lan.id),
      }),
    (lan = any('lan')) => cloud.protectLan(parentPath(lan).split('/')[2], lan.id),
    (server = any('server')) => {
      meddled.add(server.id);
      user.delete(server.path);
    },
  ];
  const count = between(1, 3);
  for (let done = 0; done < count; done++) {
    await clock.sleep(between(0, forMs / count));
    try {
      oneOf(acts)();
    } catch {
      // There is nothing of that kind now, or the API has refused: the outsider shrugs.
    }
  }
}

/** Takes away all that the outsider made, so that whatever stayed for its sake can go. */
export function withdrawOutsider(cloud) {
  cloud.settle();
  for (const { path, id } of cloud.resources('lan')) cloud.protectLan(path.split('/')[2], id, null);
  for (const kind of ['server', 'applicationloadbalancer', 'volume', 'lan']) {
    for (const { path, made } of cloud.resources(kind)) if (!ownerOf(made)) cloud.outsider().delete(path);
    cloud.settle();
  }
}
