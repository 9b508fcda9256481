import { type Logger, type LoggerOptions, pino } from 'pino';
import { printableLines, withoutSecrets } from './printable.ts';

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

type Destination = { write(line: string): void };

/** JSON lines, with secrets redacted. JSON.stringify leaves C1 and text-direction controls, so they are escaped here. */
function createLog(options: LoggerOptions, destination: Destination): Logger {
  const redact = secretKeys.flatMap((key) => [key, `*.${key}`, `*.*.${key}`]);
  const write = (line: string): void => destination.write(printableLines(withoutSecrets(line)));
  return pino({ ...options, base: undefined, redact }, { write });
}

export function createDebugLog(destination: Destination): Logger {
  return createLog({ level: 'debug' }, destination);
}

export function createServiceLog(level: 'debug' | 'info', destination: Destination): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return createLog({ level, timestamp: pino.stdTimeFunctions.isoTime, formatters }, destination);
}
