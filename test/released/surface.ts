/** Reads what the product offers, in the form in which fixtures/released/surface/ holds it. */
import { Command } from 'commander';
import { vi } from 'vitest';
import * as cloudClient from '../../cloud-client/index.ts';
import * as driver from '../../driver/index.ts';
import { createPluginDriver } from '../../driver/plugin.ts';
import { createCli } from '../helpers/cli.ts';

/** `Machine: function`, `Machine.define` and `Machine#check`, for each export. */
export function libraryExports() {
  const describe = (module) =>
    Object.entries(module).flatMap(([name, value]) => [
      `${name}: ${typeof value}`,
      ...(value.prototype ? Object.getOwnPropertyNames(value).map((key) => `${name}.${key}`) : []).filter(
        (member) => !/\.(length|name|prototype)$/.test(member),
      ),
      ...Object.getOwnPropertyNames(value.prototype ?? {})
        .filter((key) => key !== 'constructor')
        .map((key) => `${name}#${key}`),
    ]);
  return { driver: describe(driver), 'cloud-client': describe(cloudClient) };
}

function describeOption({ long, short, required, optional, variadic, defaultValue, argChoices }) {
  const value = required ? ' <value>' : optional ? ' [value]' : '';
  return [
    `${long}${value}${variadic ? '...' : ''}`,
    ...(short ? [`${short} is ${long}`] : []),
    ...(defaultValue === undefined ? [] : [`${long} defaults to ${JSON.stringify(defaultValue)}`]),
    ...(argChoices ?? []).map((choice) => `${long} accepts ${choice}`),
  ];
}

function describeCommand(command, path: string) {
  const own = {
    arguments: command.registeredArguments.map(({ required, variadic }) => ({ required, variadic })),
    mandatory: command.options.filter(({ mandatory }) => mandatory).map(({ long }) => long),
    options: command.options.flatMap(describeOption),
  };
  return [[path, own], ...command.commands.flatMap((sub) => describeCommand(sub, `${path} ${sub.name()}`))];
}

/** Taken from the parser and not from --help, which hides some flags. */
export async function commands() {
  const parse = vi.spyOn(Command.prototype, 'parseAsync');
  try {
    await createCli().run('--version');
    return Object.fromEntries(describeCommand(parse.mock.contexts[0], 'ionos-machine'));
  } finally {
    parse.mockRestore();
  }
}

export async function pluginFlags() {
  const flags = await createPluginDriver({ say() {} }).getCreateFlags();
  return Object.fromEntries(
    flags.map(({ name, type, envVar, default: fallback }) => [name, { type, envVar, default: fallback }]),
  );
}

/** Each metric's type, and each series with its labels. The HTTP histogram's values differ from run to run. */
export function metricsIn(text: string) {
  const lines = text.split('\n').filter((line) => line && !line.startsWith('# HELP'));
  const withoutValue = (line) => (line.startsWith('#') ? line : line.replace(/ \S+$/, ''));
  return [...new Set(lines.map(withoutValue).map((line) => line.replace(/\ble="[^"]*"/, 'le')))];
}
