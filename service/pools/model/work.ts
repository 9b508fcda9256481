/** The work that the core can ask for on one node. machines/works.ts does each kind. */

import type { Line, MachineSummary } from '../../../driver/internal.ts';
import type { NodeTraits } from './ports.ts';

/** True for the kinds that wait until the node's record is stored, so that a crash cannot hide that they began. */
export const needsStoredRecord = {
  store: false,
  'restore ledger': true,
  'resolve interrupted create': true,
  'pin image': false,
  check: false,
  'make token': true,
  create: true,
  start: true,
  stop: true,
  uncordon: false,
  relabel: false,
  'label server': false,
  read: false,
  'read unless recent': false,
  'confirm gone': false,
  'confirm others': false,
  'find server': false,
  'sync targets': false,
  drain: true,
  'delete machine': true,
  'delete token': false,
  'delete Node': false,
  'delete record': false,
};

export type Work = keyof typeof needsStoredRecord;

/** What a piece of work found or made. Most kinds have nothing to report. */
export interface WorkResult {
  machine?: MachineSummary;
  isStopped?: boolean;
  /** Its server is built, but nothing shows that the later steps of its create were done. */
  mayBeIncomplete?: boolean;
  serverId?: string;
  /** The image that was pinned or, from a check, the pinned one that is no longer on offer. */
  image?: string;
  /** Its user data holds a token of its own or, for a node that was taken back, may do so. */
  hasToken?: boolean;
  /** Why the cluster did not take the token. */
  refusal?: string;
  receipt?: Line[];
  traits?: NodeTraits;
  clusterLabel?: string;
}
