/** The options for the LANs beyond the first. */
import { type LanId, lanId } from '../../cloud-client/index.ts';
import { quote } from '../../support/text.ts';
import type { Findings } from './problems.ts';
import type { Options } from './table.ts';
import { commaItems, readToggle } from './values.ts';

export function readAdditionalLanIds(findings: Findings, { additionalLansIds }: Options): LanId[] {
  const remedy = `for a name, use ${findings.nameOf('additionalLans')}`;
  return commaItems(additionalLansIds).flatMap(
    (typed) =>
      lanId.safeParse(typed).data ??
      findings.problem('additionalLansIds', `${quote(typed)} is not a number; ${remedy}`) ??
      [],
  );
}

/** By LAN id. As with the Go driver, the last item for a LAN decides. */
export function readAdditionalDhcp(findings: Findings, options: Options): Record<string, boolean> {
  const dhcp: Record<string, boolean> = {};
  for (const item of commaItems(options.additionalNicsDhcp)) {
    const [lan = '', typed = '', ...rest] = item.split('=');
    const [id, isOn] = [lanId.safeParse(lan.trim()).data, readToggle(typed)];
    if (id && isOn !== undefined && rest.length === 0) dhcp[id] = isOn;
    else
      findings.problem('additionalNicsDhcp', `${quote(item)} is not a LAN's id and a switch, as in 5=false`);
  }
  return dhcp;
}
