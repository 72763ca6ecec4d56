import { LimitExceededError } from '../core/errors.js';
import type { ErrorCode, Status } from '../core/status.js';
import { messageOf } from '../core/text.js';
import { setStatus } from './clock.js';
import { deadlineOf, isPastDeadline } from './deadline.js';
import { hasOwnVoice } from './family.js';
import { record } from './history.js';
import { owe } from './owed.js';
import type { Turn } from './turn.js';

/** The ways a run can end. Expiry, the fourth, has the deadline's own file. */

export function complete(turn: Turn): void {
  finish(turn, 'completed');
  record(turn, 'workflow_completed');
}

export function fail(turn: Turn, code: ErrorCode, cause: unknown): void {
  const message = messageOf(cause);
  finish(turn, 'failed');
  turn.run.error = { code: cause instanceof LimitExceededError ? 'limit_exceeded' : code, message };
  record(turn, 'workflow_failed', { step: turn.run.step, error: message });
}

/** Once the deadline has passed, that is why the run fails, and its handler must be called. */
export function failUnlessLate(turn: Turn, code: ErrorCode, message: string): void {
  if (isPastDeadline(turn.run, turn.now)) turn.run.phase = { kind: 'failing', code, message };
  else fail(turn, code, message);
}

export function cancel(turn: Turn): void {
  finish(turn, 'cancelled');
  const { step } = turn.run;
  record(turn, 'workflow_cancelled', { step });
  if (hasOwnVoice(turn.run))
    owe(turn, { kind: 'handler', hook: 'onCancel', step, deadlineAt: deadlineOf(turn.run) });
}

export function finish(turn: Turn, status: Status): void {
  const { run, now } = turn;
  setStatus(turn, status);
  run.finishedAt = now;
  for (const waiter of run.waiters) waiter.verdict = status;
}

/** Fails the run if a selector of the user's throws, or if its data outgrows a limit. */
export function orFail(turn: Turn, act: () => void): void {
  try {
    act();
  } catch (error) {
    fail(turn, 'step_failed', error);
  }
}
