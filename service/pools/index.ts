export { StoreLockedError } from '../../support/lock.ts';
export { type RunningPools, startPools } from './engine.ts';
export { openFileBackend, openFileReader } from './store/file-backend.ts';
export * from './types.ts';
