/** Kept equal to package.json by a test. */
export const version: string = '0.2.0';
