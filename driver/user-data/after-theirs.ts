/**
 * Makes the driver's commands, which are Rancher's install script and a cluster join, run even when the user's own
 * commands exit or reboot. cloud-init runs all of `runcmd` as one script, and never starts it a second time.
 */
import { shellWord } from '../../support/text.ts';
import type { Mapping } from './cloud-config.ts';

/** cloud-init gives each server its own folder, so a snapshot carries nothing in it over to another. */
const instance = '/var/lib/cloud/instance';
/** cloud-init runs this folder's scripts in order of their names, and `runcmd` is one of them. */
const scriptPath = `${instance}/scripts/zz-ionos-machine`;
const donePath = `${instance}/ionos-machine.done`;

/** It removes itself, so that a reboot among the driver's commands cannot become a loop. */
const afterReboot = `#!/bin/sh
# Without this file, the user's commands are yet to start.
[ -e ${instance}/sem/config_scripts_user ] || exit 0
rm -f "$0"
[ ! -e ${scriptPath} ] || exec sh ${scriptPath}
`;

/** As in `runcmd`, a string is a line of shell and a list is one command's words. */
function shellLine(command: unknown): string {
  return Array.isArray(command) ? command.map((word) => shellWord(String(word))).join(' ') : String(command);
}

/**
 * The cloud-config that runs `commands` once, at the first of three chances: at the end of `runcmd`, where they see
 * the variables that the user exported; after `runcmd`; and at the next boot.
 */
export function afterTheirCommands(commands: unknown[]): Mapping {
  const script = `#!/bin/sh
is_shutting_down() { [ "$(systemctl is-system-running 2> /dev/null)" = stopping ]; }
if [ -e ${donePath} ] || is_shutting_down; then exit 0; fi
(
${commands.map(shellLine).join('\n')}
)
status=$?
if [ $status = 0 ] || ! is_shutting_down; then touch ${donePath}; fi
exit $status
`;
  return {
    write_files: [
      { path: scriptPath, permissions: '0700', content: script },
      { path: '/var/lib/cloud/scripts/per-boot/ionos-machine', permissions: '0700', content: afterReboot },
    ],
    runcmd: [['sh', scriptPath]],
  };
}
