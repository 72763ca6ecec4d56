import { resolveDeadline, type DeadlineSpec } from '../core/deadline-spec.js';
import { InvalidInputError, RunStatusError } from '../core/errors.js';
import { iso, type EpochMs } from '../core/time.js';
import { record } from './history.js';
import type { Turn } from './turn.js';

/** A deadline only ever moves later, so a stale copy of it can never let a step start late. */

export function extend(turn: Turn, to: DeadlineSpec): void {
  const { id, status, deadlineAt } = turn.run;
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
  turn.run.deadlineAt = deadlineAt;
  record(turn, 'workflow_deadline_extended', { deadlineAt });
}
