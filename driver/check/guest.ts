/** How the keys and the user data reach the guest, which depends on the kind of image. */
import { messageOf } from '../../support/errors.ts';
import { readText } from '../../support/files.ts';
import { quote } from '../../support/text.ts';
import { withoutPrefix } from '../network/subnet.ts';
import type { Findings } from '../options/problems.ts';
import type { MachineSpec } from '../options/spec.ts';
import { isPublicKey, type KeyPair, readKeyPair } from '../store/ssh-key.ts';
import { buildUserData, mayConfigureNetwork, UserDataError } from '../user-data/index.ts';
import type { ImageChoice } from './image.ts';

/** What the guest is told that only Create knows. */
export interface BootFacts {
  publicKey: string;
  datacenterId: string;
  /** Empty for a machine without a NAT gateway. */
  gatewayIps: string[];
}

type BootSettings = { sshKeys?: string[]; imagePassword?: string; userData?: string };

export interface Guest {
  existingKey?: KeyPair;
  bootSettings(facts: BootFacts): BootSettings;
  /** In base64, with stand-ins for the facts. */
  previewUserData(): string | undefined;
}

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
      image.cloudInit === undefined ? `${findings.nameOf('sshInCloudInit')} if it has cloud-init, or ` : '';
    findings.problem(
      'image',
      `IONOS cannot put an SSH key into ${image.name}; set ${ways}${findings.nameOf('sshKeyPath')} to a key that it admits`,
    );
  }
  if (server.type !== 'CUBE' && image.size && image.size > server.bootDisk.size) {
    findings.problem('diskSize', `${image.name} needs at least ${Math.ceil(image.size)} GB`);
  }
}

/** Public images ask DHCP for their address. A private image or a snapshot may hold a fixed one. */
function warnIfNoAddress(findings: Findings, { nic, userData }: MachineSpec, image: ImageChoice): void {
  const hasOwnDhcpServer = nic.changeTimeoutMs !== undefined;
  if (nic.dhcp || hasOwnDhcpServer || !image.public || mayConfigureNetwork(userData.text, userData.base64))
    return;
  findings.warn(
    'nicDhcp',
    'is off, and the user data does not configure the network, so the machine may never learn its address',
  );
}

export async function planGuest(
  findings: Findings,
  spec: MachineSpec,
  image: ImageChoice,
  { extraCloudConfig, usesGateway }: { extraCloudConfig?: string; usesGateway: boolean },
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
    userData.text.trim() ||
      userData.base64.trim() ||
      rancherCloudConfig ||
      extraCloudConfig ||
      userData.csiConfig,
  );
  // An image without cloud-init can only be logged in to with what is in it already.
  const keyIsInImage = !image.public && !image.cloudInit && !login.inCloudInit;
  const addsLogin = !keyIsInImage && (login.user !== 'root' || login.inCloudInit || !image.public);
  const needsCloudInit = hasUserData || addsLogin || userData.waitForCloudInit;
  checkImageFits(findings, spec, image, needsCloudInit);
  if (keyIsInImage && login.publicKeys.length > 0) {
    findings.problem(
      'sshPublicKeys',
      `cannot be added to ${image.name} without ${findings.nameOf('sshInCloudInit')}`,
    );
  }

  const getsUserData = image.cloudInit || needsCloudInit;
  if (usesGateway && !getsUserData) {
    findings.warn(
      'image',
      `${image.name} gets no user data, so it must set its own route to the NAT gateway`,
    );
  }

  const standIns: BootFacts = {
    publicKey: 'ssh-rsa KEY-MADE-AT-CREATE',
    datacenterId: 'ID-KNOWN-AT-CREATE',
    gatewayIps: usesGateway ? ['ADDRESS-CHOSEN-AT-CREATE'] : [],
  };
  const keysWith = (publicKey: string): string[] => [publicKey, ...login.publicKeys];
  const build = ({ publicKey, datacenterId, gatewayIps }: BootFacts): ReturnType<typeof buildUserData> =>
    buildUserData({
      cloudInit: userData.text,
      cloudInitB64: userData.base64,
      hostname: spec.name,
      login: addsLogin ? { user: login.user, publicKeys: keysWith(publicKey) } : undefined,
      gatewayIps: gatewayIps.map(withoutPrefix),
      datacenterId,
      csiConfig: userData.csiConfig,
      rancherCloudConfig,
      extraCloudConfig,
      wording: findings.wording,
    });
  const option = userData.base64.trim() ? 'cloudInitB64' : 'cloudInit';
  // A finding is printed after its option's name, so the message need not start with it too.
  const prefix = `${findings.nameOf(option)} `;
  const withoutName = (message: string): string =>
    message.startsWith(prefix) ? message.slice(prefix.length) : message;
  try {
    for (const warning of build(standIns).warnings) findings.warn(option, withoutName(warning));
    warnIfNoAddress(findings, spec, image);
  } catch (error) {
    if (!(error instanceof UserDataError)) throw error;
    findings.problem(option, withoutName(error.message));
  }

  function bootSettings(facts: BootFacts): BootSettings {
    // The API refuses a public image that has neither a key nor a password.
    const keysByApi = image.public && !(login.inCloudInit && server.imagePassword);
    return {
      sshKeys: keysByApi ? keysWith(facts.publicKey) : undefined,
      imagePassword: server.imagePassword || undefined,
      userData: getsUserData ? build(facts).data.toString('base64') : undefined,
    };
  }
  return { existingKey, bootSettings, previewUserData: () => bootSettings(standIns).userData };
}
