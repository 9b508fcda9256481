export interface BackOff {
  firstMs: number;
  longestMs: number;
  /** The share by which a wait may be shorter or longer, so that processes which failed together retry apart. */
  jitter?: number;
  random?: () => number;
}

/** How long to wait before another attempt. It doubles with each earlier wait, up to `longestMs`. */
export function backOffMs(
  earlierWaits: number,
  { firstMs, longestMs, jitter, random = Math.random }: BackOff,
): number {
  const ms = Math.min(firstMs * 2 ** earlierWaits, longestMs);
  return jitter ? ms * (1 - jitter + 2 * jitter * random()) : ms;
}
