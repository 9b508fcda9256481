import { sweepArrangement } from './sweep.ts';

sweepArrangement('a new datacenter and LAN', { requestTargets: 'no-datacenter-id' });
sweepArrangement('a new private LAN and NAT gateway', { requestTargets: 'when-done' });
sweepArrangement("a sibling machine's network");
sweepArrangement("a second private LAN on a sibling machine's NAT gateway", {
  partialGatewayPatch: 'refused',
});
