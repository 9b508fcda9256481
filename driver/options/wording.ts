/** How a message names an option, which depends on where the user sets it. */
import { flagOf, type OptionName, optionTable } from './table.ts';

/** `--ionoscloud-create-nat`, a template's `createNat`, or `IONOSCLOUD_CREATE_NAT`. */
export type Wording = 'flags' | 'fields' | 'variables';

export function nameOf(option: OptionName, wording: Wording = 'flags'): string {
  const row = optionTable.find(({ name }) => name === option);
  if (!row || wording === 'flags') return `--${flagOf(option)}`;
  // Templates hold no account settings, so their users set those in the environment.
  return wording === 'variables' || row.group === 'Account' ? row.envVar : option;
}
