/** How the keys and the user data reach the guest, which depends on the kind of image. */
import { messageOf } from '../../support/errors.ts';
import { readText } from '../../support/files.ts';
import { quote } from '../../support/text.ts';
import type { Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import { flagOf } from '../options/table.ts';
import { isPublicKey, type KeyPair, readKeyPair } from '../store/ssh-key.ts';
import { buildUserData, UserDataError } from '../user-data/index.ts';
import type { ImageChoice } from './image.ts';

export interface Guest {
  existingKey?: KeyPair;
  /** The machine's own key is made during Create, so the boot volume's part is a function of it. */
  bootSettings(publicKey: string): { sshKeys?: string[]; imagePassword?: string; userData?: string };
}

/** Stands in a preview where the key that Create makes will go. */
export const futureKey = 'ssh-rsa KEY-MADE-AT-CREATE';

async function readOptionFile<Value>(
  findings: Findings,
  option: 'sshKeyPath' | 'rancherProvisionUserData',
  path: string,
  read: (path: string) => Promise<Value | undefined>,
): Promise<Value | undefined> {
  if (!path) return undefined;
  // Someone may paste the content where the path belongs, and a private key must not be echoed.
  if (/\n|-----BEGIN/.test(path))
    return findings.problem(option, 'takes the path of a file, not its content');
  try {
    return (await read(path)) ?? findings.problem(option, `${quote(path)}: there is no such file`);
  } catch (error) {
    return findings.problem(option, `${quote(path)}: ${messageOf(error)}`);
  }
}

function checkImageFits(
  findings: Findings,
  spec: MachineSpec,
  image: ImageChoice,
  wantsUserData: boolean,
): void {
  const { login, server } = spec;
  if (!image.public && server.imagePassword) {
    findings.problem('imagePassword', `only a public image takes a password, and ${image.name} is private`);
  }
  if (image.cloudInit === false && wantsUserData) {
    findings.problem('image', `${image.name} has no cloud-init, which the user data or the SSH options need`);
  } else if (!image.public && !image.cloudInit && !login.inCloudInit && !login.keyPath) {
    const ways =
      image.cloudInit === undefined ? '--ionoscloud-ssh-in-cloud-init if it has cloud-init, or ' : '';
    findings.problem(
      'image',
      `IONOS cannot put an SSH key into ${image.name}; set ${ways}--ionoscloud-ssh-key-path to a key that it admits`,
    );
  }
  if (server.type !== 'CUBE' && image.size && image.size > server.bootDisk.size) {
    findings.problem('diskSize', `${image.name} needs at least ${Math.ceil(image.size)} GB`);
  }
}

export async function planGuest(
  findings: Findings,
  spec: MachineSpec,
  image: ImageChoice,
  extraCloudConfig?: string,
): Promise<Guest> {
  const { login, userData, server } = spec;
  const existingKey = await readOptionFile(findings, 'sshKeyPath', login.keyPath, readKeyPair);
  const rancherCloudConfig = await readOptionFile(
    findings,
    'rancherProvisionUserData',
    userData.rancherFile,
    readText,
  );
  for (const [index, key] of login.publicKeys.entries()) {
    if (!(await isPublicKey(key))) {
      findings.problem(
        'sshPublicKeys',
        `line ${index + 1} is not a public key such as "ssh-ed25519 AAAA… comment"`,
      );
      break;
    }
  }

  const hasUserData = Boolean(
    userData.text.trim() || userData.base64.trim() || rancherCloudConfig || extraCloudConfig,
  );
  // An image without cloud-init can only be logged in to with what is in it already.
  const bringsOwnLogin = !image.public && !image.cloudInit && !login.inCloudInit;
  const addsLogin = !bringsOwnLogin && (login.user !== 'root' || login.inCloudInit || !image.public);
  const needsCloudInit = hasUserData || addsLogin || userData.waitForCloudInit;
  checkImageFits(findings, spec, image, needsCloudInit);
  if (bringsOwnLogin && login.publicKeys.length > 0) {
    findings.problem(
      'sshPublicKeys',
      `cannot be added to ${image.name} without --ionoscloud-ssh-in-cloud-init`,
    );
  }

  const build = (publicKeys: string[]): ReturnType<typeof buildUserData> =>
    buildUserData({
      cloudInit: userData.text,
      cloudInitB64: userData.base64,
      hostname: spec.name,
      login: addsLogin ? { user: login.user, publicKeys } : undefined,
      rancherCloudConfig,
      extraCloudConfig,
    });
  const option = userData.base64.trim() ? 'cloudInitB64' : 'cloudInit';
  // A finding is printed after its flag already.
  const withoutFlag = (message: string): string => message.replace(new RegExp(`^--${flagOf(option)} `), '');
  try {
    for (const warning of build([futureKey]).warnings) findings.warn(option, withoutFlag(warning));
  } catch (error) {
    if (!(error instanceof UserDataError)) throw error;
    findings.problem(option, withoutFlag(error.message));
  }

  return {
    existingKey,
    bootSettings(publicKey) {
      const keys = [publicKey, ...login.publicKeys];
      // The API refuses a public image that has neither a key nor a password.
      const keysByApi = image.public && !(login.inCloudInit && server.imagePassword);
      return {
        sshKeys: keysByApi ? keys : undefined,
        imagePassword: server.imagePassword || undefined,
        userData: image.cloudInit || needsCloudInit ? build(keys).data.toString('base64') : undefined,
      };
    },
  };
}
