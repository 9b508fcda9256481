export { StoreLockedError } from '../../support/lock.ts';
export { startPools } from './engine.ts';
export { openFileBackend, readPools } from './store/file-backend.ts';
export * from './types.ts';
