import { type Logger, pino } from 'pino';

const secretKeys = [
  'token',
  'Token',
  'password',
  'Password',
  'imagePassword',
  'ImagePassword',
  'cloudInit',
  'CloudInit',
  'cloudInitB64',
  'CloudInitB64',
  'userData',
  'authorization',
];

/** Paths for pino's `redact`, for any logger that sees options, configs or headers. */
export const secretPaths: string[] = secretKeys.flatMap((key) => [key, `*.${key}`, `*.*.${key}`]);

/** JSON lines, with secrets redacted. */
export function createDebugLog(destination: { write(line: string): void }): Logger {
  return pino({ level: 'debug', base: undefined, redact: secretPaths }, destination);
}
