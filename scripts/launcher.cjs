/**
 * The single executable's entry. It holds the plugin and the command as two scripts, each with its code cache.
 * Node's own code cache covers only a script's top level; ours also has the functions that a real run compiled.
 * V8 ignores a cache that does not fit its flags.
 *
 * Outside the executable it reads the scripts from its own folder, and writes their caches there.
 */
const { getRawAsset, isSea } = require('node:sea');
const { Script } = require('node:vm');

const role = process.env.MACHINE_PLUGIN_TOKEN === '42' ? 'plugin' : 'command';

function compile(source, cachedData) {
  return new Script(source.toString(), { filename: `ionos-machine-${role}.cjs`, cachedData });
}

function compileAndLearn() {
  const { readFileSync, writeFileSync } = require('node:fs');
  const script = compile(readFileSync(`${__dirname}/${role}.js`));
  process.on('exit', () => writeFileSync(`${__dirname}/${role}.cache`, script.createCachedData()));
  return script;
}

const asset = (extension) => Buffer.from(getRawAsset(`${role}.${extension}`));
const script = isSea() ? compile(asset('js'), asset('cache')) : compileAndLearn();
script.runInThisContext()(require, __filename, __dirname);
