import { resolveDeadline, type DeadlineSpec } from '../core/deadline-spec.js';
import { InvalidInputError, RunStatusError } from '../core/errors.js';
import { iso, type EpochMs } from '../core/time.js';
import { deadlineOn, setStatus } from './clock.js';
import { record } from './history.js';
import type { Turn } from './turn.js';
import { resetWarnings } from './warnings.js';

/** A deadline only ever moves later, so a stale copy of it can never let a step start late. */

export function extend(turn: Turn, to: DeadlineSpec): void {
  const { id, status } = turn.run;
  const deadlineAt = deadlineOn(turn.run, turn.now);
  if (deadlineAt === undefined) throw new RunStatusError(id, status, 'extend', 'it has no deadline');
  const later = resolveDeadline(to, deadlineAt);
  if (later < deadlineAt) {
    throw new InvalidInputError(
      `${iso(later)} is before the deadline, ${iso(deadlineAt)}, which can only be moved later.`,
    );
  }
  if (later > deadlineAt) moveDeadline(turn, later);
}

export function moveDeadline(turn: Turn, deadlineAt: EpochMs): void {
  const { run, now } = turn;
  if (run.stopped) run.stopped.deadlineAt = deadlineAt - Math.max(0, now - run.stopped.since);
  else run.deadlineAt = deadlineAt;
  // A run that was overdue when it was paused has a clock to stop again.
  setStatus(turn, run.status);
  resetWarnings(run);
  record(turn, 'workflow_deadline_extended', { deadlineAt });
}
