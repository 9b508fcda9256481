import type { DatacenterId } from '../../cloud-client/index.ts';
import type { Scope } from './verdicts.ts';

/** What one closing remembers between its looks. */
export interface Closing {
  id: DatacenterId;
  scope: Scope;
  /** Why not to try a resource again. */
  refused: Map<string, string>;
  failures: number;
  /** A delete of ours may still take effect until then, so our closing labels must stay. */
  inDoubtUntil: number;
}
