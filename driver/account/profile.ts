/** `~/.ionos/config`, the file that IONOS's SDKs share. */
import { join } from 'node:path';
import { z } from 'zod';
import { readText } from '../files.ts';
import { CheckError, quote, suggest } from '../options/problems.ts';

const text = z.string().optional();
const listOf = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .or(z.literal('').transform(() => []))
    .default([]);

const configFile = z.object({
  currentProfile: text,
  profiles: listOf(
    z.object({
      name: z.string(),
      environment: text,
      credentials: z.object({ token: text, username: text, password: text }).optional(),
    }),
  ),
  environments: listOf(
    z.object({
      name: z.string(),
      products: listOf(z.object({ name: z.string(), endpoints: listOf(z.object({ name: z.string() })) })),
    }),
  ),
});

export interface Profile {
  token?: string;
  username?: string;
  password?: string;
  endpoint?: string;
}

export async function readProfile(
  env: Readonly<Record<string, string | undefined>>,
): Promise<Profile | undefined> {
  const path = env.IONOS_CONFIG_FILE || (env.HOME && join(env.HOME, '.ionos', 'config'));
  const refuse = (reason: string): CheckError => new CheckError([{ message: `${path}: ${reason}` }]);
  const source = path ? await readText(path) : undefined;
  if (source === undefined) {
    if (env.IONOS_CONFIG_FILE) throw refuse('IONOS_CONFIG_FILE names no file');
    return undefined;
  }
  const { parseDocument } = await import('yaml');
  // The failsafe schema keeps every value a string, so a password such as 0123 stays as it was typed.
  const document = parseDocument(source, { schema: 'failsafe' });
  // The parser's message would quote the line, which may hold the token.
  const [syntax] = document.errors;
  if (syntax) throw refuse(`line ${syntax.linePos?.[0].line} is not valid YAML (${syntax.code})`);
  const parsed = configFile.safeParse(document.toJS() ?? {});
  if (!parsed.success)
    throw refuse(`${parsed.error.issues[0]?.path.join('.') || 'the file'} has the wrong form`);

  const { currentProfile, profiles, environments } = parsed.data;
  const wanted = env.IONOS_CURRENT_PROFILE?.trim() || currentProfile;
  if (!wanted) return undefined;
  const profile = profiles.find(({ name }) => name.toLowerCase() === wanted.toLowerCase());
  if (!profile) {
    const names = profiles.map(({ name }) => name);
    throw refuse(`there is no profile ${quote(wanted)}; ${suggest(wanted, names)}`);
  }
  const products = environments.find(({ name }) => name === profile.environment)?.products;
  return {
    ...profile.credentials,
    endpoint: products?.find(({ name }) => name === 'cloud')?.endpoints[0]?.name,
  };
}
