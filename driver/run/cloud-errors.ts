/** The cloud's errors that the driver expects, and what it does about them. */
import { type CloudErrorKind, hasKind } from '../../cloud-client/index.ts';

/** Undefined in place of the given kinds of cloud error. */
export async function despite<Value>(
  kinds: CloudErrorKind[],
  work: Promise<Value>,
): Promise<Value | undefined> {
  try {
    return await work;
  } catch (error) {
    if (hasKind(error, ...kinds)) return undefined;
    throw error;
  }
}

/** For what the account may lack the right to read. */
export function unlessForbidden<Value>(work: Promise<Value>): Promise<Value | undefined> {
  return despite(['forbidden'], work);
}

/** Rancher forgets a machine whose Remove or GetState error holds these two words, even in quoted text. */
export function withoutNotFound(message: string): string {
  return message.replace(/not\s+found/gi, 'missing');
}

/** For a write that does no harm when it happens twice. */
export async function repeatable<Value>(write: () => Promise<Value>): Promise<Value> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write();
    } catch (error) {
      if (attempt === 3 || !hasKind(error, 'unknown-outcome', 'request-vanished')) throw error;
    }
  }
}
