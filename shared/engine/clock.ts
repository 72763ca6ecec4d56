import { isWaiting, type Status } from '../core/status.js';
import { earliest, type EpochMs } from '../core/time.js';
import type { DeadlineClock } from './run.js';
import type { Turn } from './turn.js';

/**
 * Every change of status comes through here, so that `stop-clock` can give back the time spent waiting.
 * While its clock is stopped a run has no `deadlineAt`, and so no rule or index takes it for overdue.
 */
export function setStatus({ run, now }: Turn, status: Status): void {
  const { deadlineAt, stopped } = run;
  run.status = status;
  if (stopped && !isWaiting(run)) {
    run.deadlineAt = deadlineOn(run, now);
    run.givenBackMs = (run.givenBackMs ?? 0) + Math.max(0, now - stopped.since);
    run.stopped = undefined;
  } else if (
    run.whileWaiting === 'stop-clock' &&
    isWaiting(run) &&
    deadlineAt !== undefined &&
    deadlineAt > now
  ) {
    run.stopped = { since: now, deadlineAt };
    run.deadlineAt = undefined;
  }
}

/** A deadline as it would be if its clock were running now. */
export function deadlineOn({ deadlineAt, stopped }: DeadlineClock, now: EpochMs): EpochMs | undefined {
  return earliest(deadlineAt, stopped && stopped.deadlineAt + Math.max(0, now - stopped.since));
}

export const isSameClock = (a: DeadlineClock, b: DeadlineClock): boolean =>
  a.deadlineAt === b.deadlineAt && a.stopped?.deadlineAt === b.stopped?.deadlineAt;
