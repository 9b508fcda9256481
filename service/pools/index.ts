export { StoreLockedError } from '../../support/lock.ts';
export { startPools } from './engine.ts';
export { openFileBackend, readPools } from './file-backend.ts';
export * from './types.ts';
