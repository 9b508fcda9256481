// For `node --require`: the clock and short pauses run ten times as fast. Time-outs stay real, for slow machines.
const [speed, longestPauseMs] = [10, 10_000];
const [{ now }, { setTimeout }] = [Date, globalThis];
const start = now();
Date.now = () => start + (now() - start) * speed;
globalThis.setTimeout = (callback, ms, ...rest) =>
  setTimeout(callback, ms <= longestPauseMs ? ms / speed : ms, ...rest);
