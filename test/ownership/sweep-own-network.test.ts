import { sweepArrangement } from './sweep.ts';

sweepArrangement('a new datacenter and LAN');
sweepArrangement('a new private LAN and NAT gateway');
sweepArrangement("a sibling machine's network");
