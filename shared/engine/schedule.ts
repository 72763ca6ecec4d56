import { earliest, type EpochMs } from '../core/time.js';
import { movesAt } from './advance.js';
import { expiresAt } from './deadline.js';
import type { Run } from './run.js';
import { compensatesAt } from './undo.js';
import { warnsAt } from './warnings.js';

/** The moments at which the run has something to do. Timers are set for these. */
export function appointments(run: Run, now: EpochMs): EpochMs[] {
  return [expiresAt(run), ...chores(run, now)].filter((time) => time !== undefined);
}

function chores(run: Run, now: EpochMs): (EpochMs | undefined)[] {
  // A claim's end needs no timer, since it nearly always goes unused. Once it has lapsed, the effect is due again.
  const effects = run.owed.filter(({ claimed, at }) => !claimed || at <= now);
  return [movesAt(run, now), compensatesAt(run, now), warnsAt(run), ...effects.map(({ at }) => at)];
}

/** An index holds only keys, so a key that is merely a check for a crash says so by ending in half a millisecond. */
const CRASH_CHECK_MS = 0.5;

export const needsTimer = ({ at }: { at: EpochMs }): boolean => Number.isInteger(at);

/**
 * The run's key in the index by due time: its next appointment, or the moment when a crash would show.
 * A running run's deadline is left out, since the index by status has it.
 */
export function nextDueAt(run: Run, now: EpochMs): EpochMs | undefined {
  const expiry = run.status === 'running' ? undefined : expiresAt(run);
  const lapse = earliest(run.lease?.until, ...run.owed.map(({ at }) => at));
  const due = earliest(expiry, ...chores(run, now), lapse && lapse + CRASH_CHECK_MS);
  // Too early is harmless and changing an index key costs two writes, so it is kept from step to step.
  if (due === undefined || run.dueAt === undefined) return due;
  const isAtWork = run.lease !== undefined || !needsTimer({ at: due });
  return isAtWork && run.dueAt > now && run.dueAt <= due ? run.dueAt : due;
}
