/** `~/.ionos/config`, the file that IONOS's SDKs share. */
import { join } from 'node:path';
import * as z from 'zod';
import { errorCode } from '../../support/errors.ts';
import { readText } from '../../support/files.ts';
import { quote, suggest } from '../../support/text.ts';
import { CheckError } from '../options/problems.ts';

const mostCharacters = 256 * 1024;

const text = z
  .string()
  .nullish()
  .transform((value) => value ?? undefined);
const listOf = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const product = z.object({ name: text, endpoints: listOf(z.object({ name: text, location: text })) });
const configFile = z.object({
  currentProfile: text,
  profiles: listOf(
    z.object({
      name: z.string(),
      environment: text,
      credentials: z.object({ token: text, username: text, password: text }).nullish(),
    }),
  ),
  environments: listOf(z.object({ name: text, products: listOf(product) })),
});

export interface Profile {
  token?: string;
  username?: string;
  password?: string;
  endpoint?: string;
}

const sameName = (one = '', other = ''): boolean => one.trim().toLowerCase() === other.trim().toLowerCase();

async function parse(
  source: string,
  refuse: (reason: string) => Error,
): Promise<z.output<typeof configFile>> {
  if (source.length > mostCharacters) throw refuse(`it is larger than ${mostCharacters / 1024} KB`);
  if (source.includes('\0')) throw refuse('it is not UTF-8 text; save it as UTF-8');
  const { parseDocument } = await import('yaml');
  // The failsafe schema keeps every value a string, so a password such as 0123 stays as it was typed.
  const document = parseDocument(source, {
    schema: 'failsafe',
    customTags: ['null'],
    merge: true,
    logLevel: 'error',
  });
  // The parser's messages quote the text, which may hold the token.
  const [syntax] = document.errors;
  if (syntax) throw refuse(`line ${syntax.linePos?.[0].line} is not valid YAML (${syntax.code})`);
  let plain: unknown;
  try {
    plain = document.toJS();
  } catch {
    throw refuse('an alias cannot be resolved; put a value that starts with * in quotes');
  }
  const { data, error } = configFile.safeParse(plain ?? {});
  if (!data) throw refuse(`${error.issues[0]?.path.join('.') || 'the file'} has the wrong form`);
  return data;
}

export async function readProfile(
  env: Readonly<Record<string, string | undefined>>,
): Promise<Profile | undefined> {
  const path = env.IONOS_CONFIG_FILE || (env.HOME && join(env.HOME, '.ionos', 'config'));
  if (!path) return undefined;
  const refuse = (reason: string): CheckError => new CheckError([{ message: `${path}: ${reason}` }]);
  const source = await readText(path).catch((error: unknown) => {
    throw refuse(`it cannot be read (${errorCode(error)})`);
  });
  if (source === undefined) {
    if (env.IONOS_CONFIG_FILE) throw refuse('IONOS_CONFIG_FILE names no file');
    return undefined;
  }

  const { currentProfile, profiles, environments } = await parse(source, refuse);
  const wanted = env.IONOS_CURRENT_PROFILE?.trim() || currentProfile;
  if (!wanted) return undefined;
  const profile = profiles.find(({ name }) => sameName(name, wanted));
  if (!profile) {
    const names = profiles.map(({ name }) => name);
    throw refuse(`there is no profile ${quote(wanted)}; ${suggest(wanted, names)}`);
  }
  const { token, username, password } = profile.credentials ?? {};
  if (!token?.trim() && !(username?.trim() && password))
    throw refuse(`profile ${quote(profile.name)} has no token, and no username with a password`);
  // As in the SDK, a profile that names no environment takes the first one that has the product.
  const endpoints = environments
    .filter(({ name }) => !profile.environment || sameName(name, profile.environment))
    .flatMap(({ products }) => products)
    .find(({ name }) => sameName(name, 'cloud'))?.endpoints;
  return { token, username, password, endpoint: endpoints?.find(({ location }) => !location)?.name };
}
