/** Readers for the small values that several options share. */
import { isIP, isIPv4 } from 'node:net';
import { quote } from '../../support/text.ts';
import type { Findings } from './problems.ts';
import type { OptionName } from './table.ts';

/** Hosts hand over an empty list as `[""]`, and people leave spaces around items. */
export function items(typed: readonly string[]): string[] {
  return typed.map((item) => item.trim()).filter((item) => item !== '');
}

/** For lists whose items never hold a comma, so that `a,b` means two. */
export function commaItems(typed: readonly string[]): string[] {
  return [...new Set(items(typed.flatMap((item) => item.split(','))))];
}

export function readToggle(typed: string): boolean | undefined {
  if (/^(1|t|true|yes|on)$/i.test(typed.trim())) return true;
  return /^(0|f|false|no|off)$/i.test(typed.trim()) ? false : undefined;
}

export function readPort(findings: Findings, option: OptionName, typed: string): number | undefined {
  const port = /^\d{1,5}$/.test(typed.trim()) ? Number(typed) : 0;
  return port >= 1 && port <= 65535
    ? port
    : findings.problem(option, `${quote(typed)} is not a port (1 to 65535)`);
}

export function readPortRange(
  findings: Findings,
  option: OptionName,
  first: string,
  last: string,
): { start: number; end: number } | undefined {
  const start = readPort(findings, option, first);
  const end = last === '' ? start : readPort(findings, option, last);
  if (start === undefined || end === undefined) return undefined;
  return start <= end ? { start, end } : findings.problem(option, `ports ${start} to ${end} run backwards`);
}

export function readIpv4s(findings: Findings, option: OptionName, typed: readonly string[]): string[] {
  return commaItems(typed).filter(
    (address) => isIPv4(address) || findings.problem(option, `${quote(address)} is not an IPv4 address`),
  );
}

/** The IP version of an address with an optional prefix length, or 0 when it is neither. */
export function subnetVersion(typed: string): number {
  const [, address = '', prefix = '0'] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(typed) ?? [];
  const version = isIP(address);
  return Number(prefix) <= (version === 4 ? 32 : 128) ? version : 0;
}

const unitMs: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Milliseconds for `90s`, `20 min` or `1h30m`. A bare number is ambiguous, and is not a duration. */
export function readDuration(typed: string): number | undefined {
  const part = /(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?)\s*/gy;
  const text = typed.trim().toLowerCase();
  const parts = [...text.matchAll(part)];
  if (text === '' || parts.map(([whole]) => whole).join('') !== text) return undefined;
  return parts.reduce((ms, [, count, unit = '']) => ms + Number(count) * (unitMs[unit.charAt(0)] ?? 0), 0);
}
