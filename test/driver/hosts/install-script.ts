/** Each way of giving user data under Rancher, with each way of having the install script run. */
import { gunzipSync, gzipSync } from 'node:zlib';
import { describeUserData } from '../../../driver/user-data/index.ts';
import { installPath, installScript } from './rancher-machine.ts';

const own = '#cloud-config\nruncmd:\n  - touch /run/mine\n';

const userData = {
  'no user data': {},
  cloudInit: { cloudInit: own },
  cloudInitB64: { cloudInitB64: btoa(own) },
  'userData as text': { userData: own },
  'userData in base64': { userData: btoa(own) },
  'userData as a script, with sshInUserData': {
    userData: '#!/bin/sh\ntouch /run/mine\n',
    sshInUserData: true,
  },
  'userDataB64 with gzip': { userDataB64: gzipSync(own).toString('base64') },
};

export const scriptCases = Object.entries(userData).flatMap(([way, fields]) =>
  ['', 'appendRkeCloudInit', 'appendRkeUserdata'].map((append) => ({
    title: `${way} and ${append || 'no append flag'}`,
    fields: { ...fields, ...(append && { [append]: true }) },
    runs: {
      overSsh: append ? 0 : 1,
      written: append ? 1 : 0,
      fromCloudInit: append ? 1 : 0,
      own: Object.keys(fields).length > 0 ? 1 : 0,
    },
  })),
);

/** How often a guest's user data writes the install script, runs it, and runs the user's own command. */
export function runsIn(guestUserData: string) {
  const text = describeUserData(Buffer.from(guestUserData, 'base64'));
  const files = [...text.matchAll(/H4sI[\w+/=]+/g)].map(([packed]) =>
    gunzipSync(Buffer.from(packed, 'base64')).toString(),
  );
  const count = (part: string) => text.split(part).length - 1;
  return {
    written: files.filter((file) => file === installScript).length,
    fromCloudInit: count(`sh ${installPath}`),
    own: count('touch /run/mine'),
  };
}
