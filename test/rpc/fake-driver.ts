import type { Flag, FlagValues, MachineState, PluginDriver, PluginHost } from '../../rpc/index.ts';

export const FLAGS: Flag[] = [
  { type: 'string', name: 'fake-image', usage: 'Image – any alias', envVar: 'FAKE_IMAGE', default: 'ubuntu' },
  { type: 'string', name: 'fake-create', usage: 'ok, slow, fail or hang', envVar: '', default: '' },
  { type: 'int', name: 'fake-cores', usage: 'Cores', envVar: 'FAKE_CORES', default: 2 },
  { type: 'int', name: 'fake-offset', usage: '', envVar: '', default: 0 },
  { type: 'bool', name: 'fake-dhcp', usage: 'Use DHCP', envVar: 'FAKE_DHCP' },
  { type: 'stringSlice', name: 'fake-ips', usage: 'Addresses', envVar: 'FAKE_IPS', default: ['a', 'b'] },
  { type: 'stringSlice', name: 'fake-lans', usage: 'LANs', envVar: '', default: [] },
];

/** A machine that lives in its config alone. */
export function fakeDriver(host: PluginHost): PluginDriver {
  let config: { MachineName?: string; StorePath?: string; Flags?: FlagValues; State?: MachineState } = {};
  const enter = (state: MachineState) => () => {
    config.State = state;
  };
  return {
    driverName: () => 'fake',
    getCreateFlags: () => FLAGS,
    setConfigFromFlags(values) {
      config.Flags = values;
    },
    setConfigRaw(json) {
      config = JSON.parse(json);
    },
    getConfigRaw: () => JSON.stringify(config),
    getMachineName: () => config.MachineName ?? '',
    getIP: () => '127.0.0.2',
    getIPv6: () => '::1',
    getURL() {
      if (config.State !== 'Running') throw new Error('Host is not running');
      return 'tcp://127.0.0.2:2376';
    },
    getSSHHostname: () => '127.0.0.3',
    getSSHUsername: () => 'root',
    getSSHKeyPath: () => `${config.StorePath}/id_rsa`,
    getSSHPort: () => 2222,
    getState: () => config.State ?? 'None',
    preCreateCheck() {},
    async create() {
      host.say(`Creating with ${JSON.stringify(config.Flags)}`);
      const mode = config.Flags?.['fake-create'];
      if (mode === 'fail') throw new Error('quota exceeded');
      if (mode === 'hang') await new Promise(() => {});
      if (mode === 'slow') await new Promise((resolve) => setTimeout(resolve, 500));
      config.State = 'Running';
    },
    remove: () => host.say(`Removing ${config.MachineName}, which is ${config.State ?? 'not made'}`),
    start: enter('Running'),
    stop: enter('Stopped'),
    restart: enter('Starting'),
    kill: enter('Error'),
    close() {},
  };
}
