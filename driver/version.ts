/** Kept equal to package.json by a test. */
export const version: string = '0.3.0';
