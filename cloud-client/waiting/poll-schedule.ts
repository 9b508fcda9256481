const firstPollMs = 30;
const longestPauseMs = 30_000;
/** Work that takes this long varies by about a third either way; shorter work varies little. */
const longWorkMs = 20_000;

/** How long to wait before the next poll of a request that has been awaited for `elapsedMs`. */
export function pollPause(elapsedMs: number, expectedMs: number | undefined): number {
  return Math.min(Math.ceil(idealPause(elapsedMs, expectedMs)), longestPauseMs);
}

function idealPause(elapsed: number, expected: number | undefined): number {
  const doubling = elapsed + firstPollMs;
  if (!expected) return Math.min(doubling, 500 + elapsed / 8);

  if (expected >= longWorkMs) {
    const earliest = (expected * 2) / 3;
    if (elapsed < earliest) return Math.min(doubling + 2 * elapsed, earliest - elapsed);
    return expected / 44 + Math.max(0, elapsed - 2 * earliest) / 8;
  }

  if (elapsed >= expected) return Math.min(Math.max(expected / 30, 100), 350) + (elapsed - expected) / 8;
  if (elapsed < 200) return Math.min(doubling, expected - elapsed);
  const halfway = expected / 2;
  return (halfway >= 1000 && halfway > elapsed ? halfway : expected) - elapsed;
}

/** The least mean pause when other processes have drained `scarcity` (0 to 1) of the read budget. */
export function politePause(scarcity: number, expectedMs = 0): number {
  const longest = Math.min(Math.max(expectedMs / 3, 3000), 12_000);
  return longest * Math.max(0, (scarcity - 0.1) / 0.9);
}
