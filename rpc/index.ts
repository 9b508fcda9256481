export type { Flag, FlagValues, MachineState, PluginDriver, PluginHost } from './driver.ts';
export { servePlugin } from './plugin.ts';
