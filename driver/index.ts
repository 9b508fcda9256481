/** The driver as a library. What is exported here is a promise to users; the rest of the folder is not. */
export type { MachineConfig } from './config.ts';
export { TimeoutError } from './errors.ts';
export { HostStore, type StoredMachine } from './host-store.ts';
export type { Entry, LedgerData } from './ledger/format.ts';
export type { LedgerStore } from './ledger/store.ts';
export { CreateError } from './lifecycle.ts';
export { Machine, type MachineDefinition, type Preview } from './machine.ts';
export { CheckError, type Problem } from './options/problems.ts';
export type { Options } from './options/table.ts';
export { collectGarbage, type Finding, type GcOptions, type GcReport } from './orphans/gc.ts';
export { type RecoverOptions, type Recovery, recoverMachines } from './orphans/recover.ts';
export { type PowerChange, type PowerState, ServerGoneError } from './power.ts';
export { type Line, RemovalError } from './receipt.ts';
export type { Runtime } from './runtime.ts';
