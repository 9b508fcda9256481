/** `npm run build`: the executable and the library, in dist/. */
import { execFileSync } from 'node:child_process';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { root, writeBundle } from './bundle.mjs';

await writeBundle(join(root, 'dist/ionos-machine.cjs'));

// A module whose source is gone would otherwise be published.
await rm(join(root, 'dist/lib'), { recursive: true, force: true });
const tsc = join(root, 'node_modules/typescript/bin/tsc');
execFileSync(process.execPath, [tsc, '--project', 'tsconfig.library.json'], { cwd: root, stdio: 'inherit' });
