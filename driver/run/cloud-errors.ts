/** The cloud's errors that the driver expects, and what it does about them. */
import pRetry from 'p-retry';
import { type CloudErrorKind, hasKind } from '../../cloud-client/index.ts';

/** Undefined in place of the given kinds of cloud error. */
export async function ignoreErrors<Value>(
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
  return ignoreErrors(['forbidden'], work);
}

/** Rancher forgets a machine whose Remove or GetState error holds these two words, even in quoted text. */
export function withoutNotFound(message: string): string {
  return message.replace(/not\s+found/gi, 'missing');
}

/**
 * Repeats, at once, a write whose outcome is unknown and that does no harm when it happens twice.
 * The write's own calls watch the signal and do the pausing.
 */
export async function repeatable<Value>(write: () => Promise<Value>): Promise<Value> {
  // p-retry replaces whatever is thrown that is no Error, and a signal's reason can be anything.
  const attempt = (): Promise<Value> =>
    write().catch((cause: unknown) => Promise.reject(new Error('', { cause })));
  return pRetry(attempt, {
    retries: 2,
    minTimeout: 0,
    shouldRetry: ({ error }) => hasKind(error.cause, 'unknown-outcome', 'request-vanished'),
  }).catch((error: Error) => Promise.reject(error.cause));
}
