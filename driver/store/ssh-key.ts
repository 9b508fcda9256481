/** The machine's key pair: `id_rsa` and `id_rsa.pub` in its folder, where the hosts expect them. */
import { generateKeyPair } from 'node:crypto';
import { homedir } from 'node:os';
import { promisify } from 'node:util';
import type { PrivateKey } from 'sshpk';
import { readText, readUserFile, textOf, writeDurably } from '../../support/files.ts';

export interface KeyPair {
  privateKey: string;
  /** One line of authorized_keys. */
  publicKey: string;
}

/** `path` is where the hosts look for the private key. A store without files goes by `owner`, the machine's owner id. */
export interface KeyStore {
  /** Stores `existing`, or a new pair. */
  provide(path: string, existing?: KeyPair, owner?: string): Promise<KeyPair>;
  /** What `provide` stored, or undefined. The driver itself works without it. */
  read?(path: string, owner?: string): Promise<KeyPair | undefined>;
}

const longestKeyFile = 32 * 1024;

async function publicLine(privateKey: string): Promise<string> {
  const { default: sshpk } = await import('sshpk');
  const key = sshpk.parsePrivateKey(privateKey, 'auto').toPublic();
  key.comment = '';
  return key.toString('ssh').trim();
}

/** RSA, because that IONOS accepts Ed25519 is not confirmed. */
export async function newKeyPair(): Promise<KeyPair> {
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  const pem = privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
  return { privateKey: pem, publicKey: await publicLine(pem) };
}

const shortestRsaBits = 1024;

/**
 * The key in a form that both of the hosts' SSH clients read, OpenSSH and Go's. Their older versions lack PKCS #8,
 * and Go's reads only the first block of a file.
 */
function inHostsFormat(text: string, key: PrivateKey): string {
  const ownFormat = key.type === 'ed25519' ? /^-----BEGIN OPENSSH / : /^-----BEGIN (RSA|EC|OPENSSH) PRIVATE/;
  return ownFormat.test(text) ? text : key.toString(key.type === 'ed25519' ? 'openssh' : 'pkcs1');
}

async function parsePrivateKey(text: string): Promise<PrivateKey> {
  const { default: sshpk } = await import('sshpk');
  try {
    return sshpk.parsePrivateKey(text, 'auto');
  } catch (error) {
    if (
      (error instanceof Error && error.name === 'KeyEncryptedError') ||
      /^(-----BEGIN |Proc-Type: 4,)ENCRYPTED/m.test(text)
    )
      throw new Error('the key has a passphrase, which the host cannot enter');
    throw new Error(
      (await isPublicKey(text.trim()))
        ? 'it is a public key; give the private one'
        : 'it is not a private key of type RSA, ECDSA or Ed25519',
    );
  }
}

/** Throws a reason that never quotes the key. */
export async function readKeyPair(path: string): Promise<KeyPair> {
  // No shell expands the tilde in `--flag=~/key` or in a template.
  const text = textOf(await readUserFile(path.replace(/^~(?=\/)/, homedir), longestKeyFile), 'the file');
  if (text.includes('PuTTY-User-Key-File'))
    throw new Error("the host cannot read PuTTY's format; export it as an OpenSSH key");
  // OpenSSH refuses a key that is indented, has Windows line ends or lacks a final one.
  const lines = text.split(/[\r\n]/).map((line) => line.trim());
  const tidied = `${lines.filter(Boolean).join('\n')}\n`;
  const key = await parsePrivateKey(tidied);
  if (!['rsa', 'ecdsa', 'ed25519'].includes(key.type))
    throw new Error(`OpenSSH cannot log in with a ${key.type.toUpperCase()} key; use RSA, ECDSA or Ed25519`);
  if (key.type === 'rsa' && key.size < shortestRsaBits)
    throw new Error(`OpenSSH refuses an RSA key of fewer than ${shortestRsaBits} bits`);
  const privateKey = inHostsFormat(tidied, key);
  return { privateKey, publicKey: await publicLine(privateKey) };
}

export async function isPublicKey(line: string): Promise<boolean> {
  const { default: sshpk } = await import('sshpk');
  try {
    sshpk.parseKey(line, 'ssh');
    return true;
  } catch {
    // sshpk does not know the types that hardware tokens use.
    return /^sk-[\w@.-]+ [A-Za-z0-9+/]+=*( |$)/.test(line);
  }
}

export const fileKeys: KeyStore = {
  async provide(path, existing) {
    const pair = existing ?? (await newKeyPair());
    await writeDurably(path, pair.privateKey);
    await writeDurably(`${path}.pub`, `${pair.publicKey}\n`);
    return pair;
  },
  async read(path) {
    const [privateKey, publicKey] = await Promise.all([readText(path), readText(`${path}.pub`)]);
    if (privateKey === undefined) return undefined;
    return { privateKey, publicKey: publicKey?.trim() ?? (await publicLine(privateKey)) };
  },
};
