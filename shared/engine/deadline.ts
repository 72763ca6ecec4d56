import { isWaiting } from '../core/status.js';
import { earliest, type EpochMs } from '../core/time.js';
import { deadlineOn } from './clock.js';
import { finish } from './endings.js';
import { hasOwnVoice } from './family.js';
import { record } from './history.js';
import { owe } from './owed.js';
import type { DeadlineClock, Run } from './run.js';
import type { Turn } from './turn.js';

export const DEADLINE_EXCEEDED = 'Deadline exceeded';

/**
 * The deadline that binds the run. A child has only a copy of its parent's, which may have been extended
 * since. So it stands still at that time, and expires only when its parent says so.
 */
export const deadlineOf = (run: Run): EpochMs | undefined =>
  earliest(run.deadlineAt, run.parent?.directive.deadlineAt);

/** The same, for people: while the clock is stopped, what it would be if the run woke now. */
export const shownDeadline = (run: Run, now: EpochMs): EpochMs | undefined =>
  earliest(deadlineOn(run, now), run.parent && deadlineOn(run.parent.directive, now));

/** What the run's children are held to. Of two stopped clocks, that is the one with less time left. */
export function clockToInherit(run: Run): DeadlineClock {
  const [stopped] = [run.stopped, run.parent?.directive.stopped]
    .filter((clock) => clock !== undefined)
    .sort((a, b) => a.deadlineAt - a.since - (b.deadlineAt - b.since));
  return { deadlineAt: deadlineOf(run), stopped };
}

/** Waiting and paused runs are checked when they wake, unless their workflow says otherwise. */
export function expiresAt(run: Run): EpochMs | undefined {
  const canExpire = run.status === 'running' || (isWaiting(run) && run.whileWaiting === 'expire');
  return canExpire ? run.deadlineAt : undefined;
}

/** From this moment on no step starts and the run can't complete, whether or not it has expired yet. */
export function isPastDeadline(run: Run, now: EpochMs): boolean {
  return (deadlineOf(run) ?? Infinity) <= now;
}

export function expireIfOverdue(turn: Turn): void {
  const at = expiresAt(turn.run);
  if (at !== undefined && at <= turn.now) expire(turn, at);
}

/** The handler is owed by the write that fails the run, so only the winner of that write calls it. */
export function expire(turn: Turn, deadlineAt: EpochMs): void {
  const { run, now, host } = turn;
  finish(turn, 'failed');
  run.error = { code: 'deadline_exceeded', message: DEADLINE_EXCEEDED };
  record(turn, 'workflow_deadline_exceeded', {
    step: run.step,
    error: DEADLINE_EXCEEDED,
    deadlineAt,
    lateMs: Math.max(0, now - deadlineAt),
    detectedBy: host.actor === 'sweeper' ? 'sweeper' : 'runner',
  });
  if (hasOwnVoice(run)) owe(turn, { kind: 'handler', hook: 'onDeadline', step: run.step, deadlineAt });
}
