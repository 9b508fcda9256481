/**
 * npm's `prepare` hook: the build, and what a global install from a git URL needs around it.
 *
 * For such an install npm runs itself again in a temporary clone, and `--global` leaks into that run. The clone
 * then gets no dependencies, and the global folder gets a link to a clone that is about to be deleted.
 */
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const { env } = process;
const npm = (...args) => execFileSync(process.execPath, [env.npm_execpath, ...args], { stdio: 'inherit' });

const inGlobalGitInstall = Boolean(env._PACOTE_NO_PREPARE_) && env.npm_config_global === 'true';
const installed = join(env.npm_config_global_prefix, 'lib/node_modules', env.npm_package_name);
const linkedToClone =
  inGlobalGitInstall &&
  lstatSync(installed, { throwIfNoEntry: false })?.isSymbolicLink() &&
  realpathSync(installed) === realpathSync('.');

// First, since the outer npm is still unpacking dependencies through this link.
if (linkedToClone) unlinkSync(installed);
if (inGlobalGitInstall && !existsSync('node_modules/esbuild')) {
  npm('ci', '--global=false', '--prefix=.', '--include=dev', '--ignore-scripts');
}
await import('./build.mjs');
// A copy in place of the link, as npm would have made with --install-links.
if (linkedToClone) npm('install', '--global', '--install-links', '--ignore-scripts', '.');
