export { startPools } from './engine.ts';
export { openFileBackend, readPools } from './file-backend.ts';
export { StoreLockedError } from './lock.ts';
export * from './types.ts';
