/** `ionos-machine doctor`. Only that command loads this folder. */

export { type Account, checkAccount } from './account.ts';
export { cleanUpRun } from './clean-up.ts';
export { describeLiveRun, type LiveOptions, runLive } from './live.ts';
export { isRunId, newRunId } from './names.ts';
export { Report, type Result, type Verdict } from './report.ts';
