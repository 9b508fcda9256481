/** What `service/` and `cli/` may use of the driver: the library, and the parts below, which are no promise to users. */

export { type AccessOptions, type Environment, resolveAccess } from './account/access.ts';
export { credentialExpiry, identify } from './account/identity.ts';
export { tokenFileProblem } from './account/token-file.ts';
export * from './catalog/index.ts';
export { findPlace } from './check/location.ts';
export { findDatacenter, findNetwork } from './check/network.ts';
export * from './index.ts';
export { NewerFormatError, parseLedger } from './ledger/format.ts';
export { installationIdLength, ownerIdLength, randomId, serverMark, unmarked } from './ledger/marks.ts';
export { fileLedgers, installationPath } from './ledger/store.ts';
export { type HoldJob, holdNetwork, releaseNetwork } from './lifecycle/holding.ts';
export { powerState } from './lifecycle/power.ts';
export { type FoundHold, isSameLan, type LanRef, type NetworkReading, readNetwork } from './network/place.ts';
export { nouns } from './network/shared.ts';
export { contains as subnetContains } from './network/subnet.ts';
export { credentialOptions, directCaller, withDhcpDefault } from './options/caller.ts';
export { withCurrentNames } from './options/former.ts';
export { Findings } from './options/problems.ts';
export { readServer } from './options/server.ts';
export { nameProblem, readSpec, timeoutMs } from './options/spec.ts';
export {
  acceptedOptions,
  defaultOptions,
  type FormerOption,
  type Option,
  type OptionName,
  optionTable,
} from './options/table.ts';
export { isSentUnasked, unusedOptions } from './options/unused.ts';
export { items, readDuration, readToggle } from './options/values.ts';
export { connectToAccount } from './orphans/account.ts';
export { type Holding, ledgerFromMarks } from './orphans/inventory.ts';
export {
  type MarkedMachine,
  type MarkedNetwork,
  type MarkedResource,
  readOverview,
} from './orphans/overview.ts';
export * from './orphans/partial-scan.ts';
export { nameSuffixLength, poolNameOf } from './orphans/pool-nodes.ts';
export { configFromMarks } from './orphans/rebuild.ts';
export * from './recovery/found.ts';
export * from './recovery/interrupted.ts';
export * from './recovery/server-labels.ts';
export * from './recovery/summary.ts';
export { ignoreErrors } from './run/cloud-errors.ts';
export { createRuntime, userAgent } from './runtime.ts';
export { keyPathOf, optionsIn, optionsOf } from './store/config.ts';
export { fileKeys, type KeyStore, newKeyPair } from './store/ssh-key.ts';
export { datacenterIdPath, describeUserData } from './user-data/index.ts';
export { version } from './version.ts';
