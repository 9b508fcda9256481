/** A token from a variable or a file, which may be rotated while the process runs. No problem quotes it. */
import { readUserFile, readUserFileSync, type UserText } from './files.ts';

const mostBytes = 64 * 1024;

/** What else is wrong with a token of one kind, in words that follow the name of its file or variable. */
export type TokenCheck = (token: string) => string | undefined;

/** What the file holds now. While it is unusable, what it last held, and the problem. */
export type FollowedToken = () => { token: string; problem?: string };

/** What gets copied along with a token. A K3s token may be any password, so a quote or a space within one passes. */
const extras: [RegExp, string][] = [
  [/[\r\n]/, 'on one line'],
  [/^["'`‘’“”„].*["'`‘’“”]$/, 'without quotes'],
  [
    /token\w{0,40}"?(\s?=\s?[^=]|:[\s"])|^(export )?\w{1,40}_(secret|password|key)=[^=]|--token\s|^bearer\s/i,
    'without a name such as TOKEN= before it',
  ],
  [/[\p{Cc}\p{Cf}\uFFFD]/u, 'without invisible characters'],
];

export function parseToken(read: UserText, check?: TokenCheck): UserText {
  if ('problem' in read) return read;
  const text = read.text.trim();
  if (text === '') return { problem: 'is empty' };
  const extra = extras.find(([pattern]) => pattern.test(text))?.[1];
  const problem = extra ? `must hold the token alone, ${extra}` : check?.(text);
  return problem ? { problem } : { text };
}

export async function readTokenFile(path: string, check?: TokenCheck): Promise<UserText> {
  return parseToken(await readUserFile(path, mostBytes), check);
}

/** For a file that is read again and again, and so is no pipe. */
export function readTokenFileSync(path: string, check?: TokenCheck): UserText {
  return parseToken(readUserFileSync(path, mostBytes), check);
}

export function followTokenFile(path: string, check: TokenCheck, first: string): FollowedToken {
  let token = first;
  return () => {
    const now = readTokenFileSync(path, check);
    if ('problem' in now) return { token, ...now };
    token = now.text;
    return { token };
  };
}
