import { paced, percentile, waitUntil, withEngine } from './harness.js';
import { sleeper } from './workflows.js';

export const LATENESS = { runs: 200, everyMs: 25 };

/** Measured where it matters to a user: as the handler starts, after the write that expires the run. */
export function lateness() {
  const late = [];
  const flow = sleeper((_, { deadlineAt }) => late.push(Date.now() - deadlineAt));
  return withEngine([flow], async ({ dispatch, startRunners, startSweeper }) => {
    const runners = startRunners();
    startSweeper();
    await paced(LATENESS.runs, LATENESS.everyMs, () => dispatch('sleeper'));
    await waitUntil(() => late.length === LATENESS.runs);
    await runners.idle();
    if (Math.min(...late) < 0) throw new Error('A run expired early.');
    return { lateness_p50_ms: percentile(late, 0.5), lateness_p99_ms: percentile(late, 0.99) };
  });
}
