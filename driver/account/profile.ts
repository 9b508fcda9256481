/** The file that `ionosctl login` writes, and `~/.ionos/config`, which IONOS's SDKs share. They have one format. */
import { join } from 'node:path';
import * as z from 'zod';
import { messageOf } from '../../support/errors.ts';
import { missing, readUserFile } from '../../support/files.ts';
import { quote, suggest } from '../../support/text.ts';
import { CheckError } from '../options/problems.ts';

type Environment = Readonly<Record<string, string | undefined>>;
type ConfigFile = z.output<typeof configFile>;

const mostBytes = 256 * 1024;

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

async function parse(source: string): Promise<ConfigFile> {
  const { readYaml } = await import('../../support/yaml.ts');
  const [first] = readYaml(source, 'text');
  const { data, error } = configFile.safeParse(first?.value ?? {});
  if (!data) throw new Error(`has the wrong form at ${error.issues[0]?.path.join('.') || 'its top'}`);
  return data;
}

/** The SDKs' file comes first, so that a later `ionosctl login` moves no existing machine to another account. */
function defaultPaths({ HOME, XDG_CONFIG_HOME }: Environment): string[] {
  // Go's os.UserConfigDir.
  const configs =
    process.platform === 'darwin'
      ? HOME && join(HOME, 'Library', 'Application Support')
      : XDG_CONFIG_HOME || (HOME && join(HOME, '.config'));
  return [
    HOME && join(HOME, '.ionos', 'config'),
    configs && join(configs, 'ionosctl', 'config.yaml'),
  ].flatMap((path) => path || []);
}

function endpointOf(
  { name, environment }: ConfigFile['profiles'][number],
  file: ConfigFile,
): string | undefined {
  // As in the SDK, a profile that names no environment takes the first one that has the product.
  const named = file.environments.filter((other) => !environment || sameName(other.name, environment));
  if (environment && named.length === 0) {
    const names = file.environments.flatMap((other) => other.name ?? []);
    throw new Error(
      `has no environment ${quote(environment)}, which profile ${quote(name)} names; ${suggest(environment, names)}`,
    );
  }
  const products = named.flatMap((other) => other.products);
  // ionosctl takes either name.
  const [cloud] = ['cloud', 'compute'].flatMap((wanted) =>
    products.filter((one) => sameName(one.name, wanted)),
  );
  return cloud?.endpoints.find(({ location }) => !location)?.name;
}

function profileIn(file: ConfigFile, wanted: string): Profile {
  const profile = file.profiles.find(({ name }) => sameName(name, wanted));
  if (!profile) {
    const names = file.profiles.map(({ name }) => name);
    throw new Error(`has no profile ${quote(wanted)}; ${suggest(wanted, names)}`);
  }
  const { token, username, password } = profile.credentials ?? {};
  if (!token?.trim() && !(username?.trim() && password)) {
    const remedy = 'run ionosctl login, or put a value that starts with # or & in quotes';
    throw new Error(
      `has no token, and no username with a password, in profile ${quote(profile.name)}; ${remedy}`,
    );
  }
  return { token, username, password, endpoint: endpointOf(profile, file) };
}

/** From the first file that chooses a profile. */
export async function readProfile(env: Environment): Promise<Profile | undefined> {
  const given = env.IONOS_CONFIG_FILE;
  for (const path of given ? [given] : defaultPaths(env)) {
    const read = await readUserFile(path, mostBytes);
    if (!given && 'problem' in read && read.problem === missing) continue;
    try {
      if ('problem' in read) throw new Error(read.problem);
      const file = await parse(read.text);
      const wanted = env.IONOS_CURRENT_PROFILE?.trim() || file.currentProfile;
      if (wanted) return profileIn(file, wanted);
    } catch (error) {
      // The variable is not quoted: someone may have set it to the file's content.
      const subject = given ? 'the file that IONOS_CONFIG_FILE names' : path;
      throw new CheckError([{ message: `${subject} ${messageOf(error)}` }]);
    }
  }
  return undefined;
}
