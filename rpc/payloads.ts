import type { Flag, FlagValues, MachineState } from './driver.ts';
import type { Typed } from './gob/encoder.ts';
import { Boxed, type GobType, type GobValue, isStruct, mapOf, sliceOf, struct } from './gob/types.ts';
import { EMPTY_STRUCT } from './net-rpc.ts';

/** How one kind of argument or reply crosses the wire, in both directions. */
export interface Payload<T> {
  toGob(value: T): Typed;
  fromGob(value: GobValue): T;
}

function unexpected(wanted: string): never {
  throw new Error(`expected ${wanted} in the RPC message`);
}

function isStrings(value: GobValue): value is string[] {
  return Array.isArray(value) && value.every((element) => typeof element === 'string');
}

const STRINGS = sliceOf('string');

export const nothing: Payload<void> = {
  toGob: () => [EMPTY_STRUCT, {}],
  fromGob: () => undefined,
};

export const text: Payload<string> = {
  toGob: (value) => ['string', value],
  fromGob: (value) => (typeof value === 'string' ? value : unexpected('a string')),
};

export const integer: Payload<number> = {
  toGob: (value) => ['int', value],
  fromGob: (value) => (typeof value === 'number' ? value : unexpected('an integer')),
};

export const json: Payload<string> = {
  toGob: (value) => ['bytes', Buffer.from(value)],
  fromGob: (value) => (Buffer.isBuffer(value) ? value.toString() : unexpected('bytes')),
};

/** In the order of libmachine's numbers. */
const STATES: readonly MachineState[] = [
  'None',
  'Running',
  'Paused',
  'Saved',
  'Stopped',
  'Stopping',
  'Starting',
  'Error',
  'Timeout',
];

export const state: Payload<MachineState> = {
  toGob: (value) => ['int', STATES.includes(value) ? STATES.indexOf(value) : unexpected('a machine state')],
  fromGob: (value) => STATES[integer.fromGob(value)] ?? unexpected('a machine state'),
};

function flagType(name: string, value: { Value?: GobType }): { name: string; type: GobType } {
  return {
    name: `*mcnflag.${name}`,
    type: struct(name, { Name: 'string', Usage: 'string', EnvVar: 'string', ...value }),
  };
}

const FLAG_TYPES = {
  string: flagType('StringFlag', { Value: 'string' }),
  int: flagType('IntFlag', { Value: 'int' }),
  bool: flagType('BoolFlag', {}),
  stringSlice: flagType('StringSliceFlag', { Value: STRINGS }),
};
const FLAG_LIST = sliceOf('interface');

function boxFlag(flag: Flag): Boxed {
  const { name, type } = FLAG_TYPES[flag.type];
  const Value = flag.type === 'bool' ? undefined : flag.default;
  return new Boxed(name, { Name: flag.name, Usage: flag.usage, EnvVar: flag.envVar, Value }, type);
}

function unboxFlag(boxed: GobValue): Flag {
  if (!(boxed instanceof Boxed && isStruct(boxed.value))) unexpected('a flag');
  const { Name = '', Usage = '', EnvVar = '', Value } = boxed.value;
  const common = { name: text.fromGob(Name), usage: text.fromGob(Usage), envVar: text.fromGob(EnvVar) };
  switch (boxed.name) {
    case FLAG_TYPES.string.name:
      return { type: 'string', ...common, default: text.fromGob(Value ?? '') };
    case FLAG_TYPES.int.name:
      return { type: 'int', ...common, default: integer.fromGob(Value ?? 0) };
    case FLAG_TYPES.bool.name:
      return { type: 'bool', ...common };
    case FLAG_TYPES.stringSlice.name: {
      const list = Value ?? [];
      return { type: 'stringSlice', ...common, default: isStrings(list) ? list : unexpected('strings') };
    }
    default:
      return unexpected('a string, int, bool or string slice flag');
  }
}

export const flagList: Payload<Flag[]> = {
  toGob: (flags) => [FLAG_LIST, flags.map(boxFlag)],
  fromGob: (value) => (Array.isArray(value) ? value.map(unboxFlag) : unexpected('a list of flags')),
};

const RPC_FLAGS = struct('RPCFlags', { Values: mapOf('string', 'interface') });

function boxValue(value: FlagValues[string]): Boxed | null {
  if (value === null) return null;
  if (typeof value === 'string') return new Boxed('string', value, 'string');
  if (typeof value === 'number') return new Boxed('int', value, 'int');
  if (typeof value === 'boolean') return new Boxed('bool', value, 'bool');
  return new Boxed('[]string', value, STRINGS);
}

export const flagValues: Payload<FlagValues> = {
  toGob(values) {
    const Values = new Map(Object.entries(values).map(([name, value]) => [name, boxValue(value)]));
    return ['interface', new Boxed('*rpcdriver.RPCFlags', { Values }, RPC_FLAGS)];
  },
  fromGob(boxed) {
    if (!(boxed instanceof Boxed && isStruct(boxed.value))) unexpected('flag values');
    const { Values = new Map<GobValue, GobValue>() } = boxed.value;
    if (!(Values instanceof Map)) unexpected('flag values');
    const values: FlagValues = Object.create(null);
    for (const [key, entry] of Values) {
      const name = text.fromGob(key);
      const value = entry instanceof Boxed ? entry.value : entry;
      if (typeof value === 'bigint') throw new Error(`--${name} is out of range: ${value}`);
      // No driver can declare a flag of any other type, so such a value is the host's own business.
      if (value === null || typeof value !== 'object' || isStrings(value)) values[name] = value;
    }
    return values;
  },
};
