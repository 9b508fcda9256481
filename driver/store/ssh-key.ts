/** The machine's key pair: `id_rsa` and `id_rsa.pub` in its folder, where the hosts expect them. */
import { generateKeyPair } from 'node:crypto';
import { homedir } from 'node:os';
import { promisify } from 'node:util';
import { readText, writeDurably } from '../../support/files.ts';

export interface KeyPair {
  privateKey: string;
  /** One line of authorized_keys. */
  publicKey: string;
}

export interface KeyStore {
  /** Stores `existing`, or a new pair, under the private key's path. */
  provide(path: string, existing?: KeyPair): Promise<KeyPair>;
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

/** Throws a reason that never quotes the key. */
export async function readKeyPair(path: string): Promise<KeyPair> {
  // No shell expands the tilde in `--flag=~/key` or in a template.
  const text = await readText(path.replace(/^~(?=\/)/, homedir));
  if (text === undefined) throw new Error('there is no such file');
  if (text.length > longestKeyFile) throw new Error('it is too large to be a private key');
  if (text.includes('\0')) throw new Error('it is not UTF-8 text; save the key as PEM or OpenSSH text');
  if (text.includes('PuTTY-User-Key-File'))
    throw new Error("the host cannot read PuTTY's format; export it as an OpenSSH key");
  // OpenSSH refuses a key that is indented, has Windows line ends or lacks a final one.
  const lines = text.split(/[\r\n]/).map((line) => line.trim());
  const privateKey = `${lines.filter(Boolean).join('\n')}\n`;
  try {
    return { privateKey, publicKey: await publicLine(privateKey) };
  } catch (error) {
    if (
      (error instanceof Error && error.name === 'KeyEncryptedError') ||
      /^(-----BEGIN |Proc-Type: 4,)ENCRYPTED/m.test(privateKey)
    )
      throw new Error('the key has a passphrase, which the host cannot enter');
    throw new Error(
      (await isPublicKey(privateKey.trim()))
        ? 'it is a public key; give the private one'
        : 'it is not a private key',
    );
  }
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
};
