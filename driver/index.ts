/** The driver as a library. What is exported here is a promise to users; the rest of the folder is not. */

export { TimeoutError } from '../support/deadline.ts';
export type { Access, AccessOptions, Environment } from './account/access.ts';
export { BlindCredentialError } from './account/identity.ts';
export type { Cost } from './catalog/cost.ts';
export { type Entry, type LedgerData, NewerFormatError } from './ledger/format.ts';
export type { LedgerStore } from './ledger/store.ts';
export { CreateError } from './lifecycle/lifecycle.ts';
export { type PowerChange, type PowerState, ServerGoneError } from './lifecycle/power.ts';
export {
  type Cancellable,
  type CreateOptions,
  Machine,
  type MachineDefinition,
  type Preview,
  type RemoveOptions,
} from './machine.ts';
export { CheckError, type Problem } from './options/problems.ts';
export type { OptionName, Options } from './options/table.ts';
export type { Wording } from './options/wording.ts';
export type { HostList } from './orphans/forgotten.ts';
export { collectGarbage, type Finding, type GcOptions, type GcReport } from './orphans/gc.ts';
export { type RecoverOptions, type Recovery, recoverMachines } from './orphans/recover.ts';
export { type Line, RemovalError } from './run/receipt.ts';
export type { Runtime } from './runtime.ts';
export type { MachineConfig } from './store/config.ts';
export { HostStore, type StoredMachine } from './store/host-store.ts';
export type { KeyPair, KeyStore } from './store/ssh-key.ts';
