/** `npm run build`: the executable and the library, in dist/. */
import { execFileSync } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { root } from './bundle.mjs';
import { writeCaches, writeScripts } from './roles.mjs';

const dist = join(root, 'dist');

// An old code cache, or a module whose source is gone, would otherwise be published.
await rm(dist, { recursive: true, force: true });
await writeScripts(dist);
await writeCaches(dist).catch(() =>
  console.error('Warning: the code caches could not be made, so the programs will start more slowly.'),
);

const tsc = join(root, 'node_modules/typescript/bin/tsc');
execFileSync(process.execPath, [tsc, '--project', 'tsconfig.library.json'], { cwd: root, stdio: 'inherit' });
