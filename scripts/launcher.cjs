#!/usr/bin/env node
/**
 * The entry of the single executable, and of an npm install. It runs the plugin or the command: two scripts, each with
 * its code cache. Node's own code cache covers only a script's top level; ours also has the functions that a real run
 * compiled. V8 ignores a cache that does not fit its flags.
 */
const { existsSync, readFileSync, writeFileSync } = require('node:fs');
const { getRawAsset, isSea } = require('node:sea');
const { Script } = require('node:vm');

const role = process.env.MACHINE_PLUGIN_TOKEN === '42' ? 'plugin' : 'command';
// A package may be installed on another computer than built it, and V8 does not check a cache's platform.
const cacheName = `${role}.${process.version}-${process.platform}-${process.arch}.cache`;

function read(name) {
  if (isSea()) return Buffer.from(getRawAsset(name));
  return name === cacheName && !existsSync(`${__dirname}/${name}`)
    ? undefined
    : readFileSync(`${__dirname}/${name}`);
}

const script = new Script(read(`${role}.js`).toString(), {
  filename: `ionos-machine-${role}.cjs`,
  cachedData: read(cacheName),
});
// Only the build sets this.
if (process.env.IONOS_MACHINE_WARM_UP && !isSea())
  process.on('exit', () => writeFileSync(`${__dirname}/${cacheName}`, script.createCachedData()));
script.runInThisContext()(require, __filename, __dirname);
