/** The notices that must travel with the executable: Node's, and those of the packages in the bundle. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { root } from './bundle.mjs';

const section = (title, text) => `${'='.repeat(80)}\n${title}\n${'='.repeat(80)}\n\n${text.trim()}\n`;

function nodeNotice() {
  const prefix = dirname(dirname(process.execPath));
  // Where nodejs.org's archives and NodeSource's packages keep it.
  const places = ['LICENSE', 'share/doc/nodejs/LICENSE'].map((place) => join(prefix, place));
  const file = places.find(existsSync);
  if (!file) throw new Error(`Node's licence is in neither ${places.join(' nor ')}`);
  return section(`Node.js ${process.versions.node}`, readFileSync(file, 'utf8'));
}

function packageNotice(folder) {
  const read = (file) => readFileSync(join(root, folder, file), 'utf8');
  const { name, version, license, author } = JSON.parse(read('package.json'));
  const files = readdirSync(join(root, folder)).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
  if (files.length > 0) return section(`${name} ${version}`, files.map(read).join('\n'));
  if (!license) throw new Error(`${name} is bundled and states no licence`);
  // Older packages keep the text at the end of their README.
  const readme = readdirSync(join(root, folder)).find((file) => /^readme/i.test(file));
  const inReadme = readme && /^(#+ *)?licen[cs]e\s*$[\s\S]*/im.exec(read(readme))?.[0];
  const stated = `Licence: ${license}${author ? `\nAuthor: ${author.name ?? author}` : ''}`;
  return section(`${name} ${version}`, `${stated}\n\n${inReadme ?? ''}`);
}

/** `inputs` are the bundle's source files, relative to the checkout. */
export function thirdPartyNotices(inputs) {
  const folders = inputs.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []);
  return [nodeNotice(), ...[...new Set(folders)].sort().map(packageNotice)].join('\n');
}
