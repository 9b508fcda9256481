#!/usr/bin/env node
/** One executable with two names. It loads nothing heavy before it knows which one it is. */

async function plugin(): Promise<void> {
  const { servePlugin } = await import('../rpc/index.ts');
  // Ctrl-C on the host reaches us too. The first rolls a create back, and a second ends the process.
  const leaving = new AbortController();
  // Not `once`: during a file write, write-file-atomic ends the process on a signal that has no listener left.
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(name, () => (leaving.signal.aborted ? process.exit(130) : leaving.abort()));
  }
  await servePlugin(
    async (host) => {
      const [{ createPluginDriver }, { createDebugLog }] = await Promise.all([
        import('../driver/plugin.ts'),
        import('../support/log.ts'),
      ]);
      // The hosts show this stream only under --debug.
      return createPluginDriver(host, { logger: createDebugLog(process.stderr) });
    },
    { signal: leaving.signal },
  );
  process.exit(0);
}

// Rancher passes its own arguments to the plugin, so only the environment can tell.
if (process.env.MACHINE_PLUGIN_TOKEN === '42') void plugin();
else void import('./program.ts').then(({ main }) => main());
