import { isFinished } from '../core/status.js';
import type { EpochMs } from '../core/time.js';
import { advance } from './advance.js';
import { answerParent, follow } from './child.js';
import { acceptReceipt, claimEffects } from './claims.js';
import { obey } from './commands.js';
import { expireIfOverdue } from './deadline.js';
import type { Event } from './events.js';
import { acceptAnswer, markDirected, tendFan } from './fan.js';
import { fileHistory, record } from './history.js';
import { acceptReport } from './join.js';
import { scheduleDeletion } from './retention.js';
import type { Run } from './run.js';
import { nextDueAt } from './schedule.js';
import { receiveSignal, takeBufferedSignal } from './signals.js';
import { endAttempt, lapseLease } from './steps.js';
import type { Host, Turn } from './turn.js';
import { unwind } from './undo.js';
import { addWaiter, markTold, removeWaiters, resolveWorkflows, tellWaiters } from './waiters.js';
import { warnIfDue } from './warnings.js';

export interface Transition extends Turn {
  /** Whether `run` is a new version, which must be written before any of the work is done. */
  changed: boolean;
}

/**
 * The one function that changes a run. It is pure: it applies the events, then all that the time
 * calls for, and returns the next run with the work that the host takes on by writing it.
 * An event that the run can't accept throws a `CurfewError`.
 */
export function transition(before: Run, events: readonly Event[], now: EpochMs, host: Host): Transition {
  const snapshot = snapshotOf(before);
  const run = Object.assign(JSON.parse(snapshot) as Run, {
    state: before.state,
    history: [...before.history],
  });
  const turn: Turn = { run, now, host, effects: [] };

  if (run.version === 0 && !run.parent) record(turn, 'workflow_started', { deadlineAt: run.deadlineAt });
  for (const event of events) apply(turn, event);
  settle(turn);
  tellWaiters(turn);
  answerParent(turn);
  fileHistory(turn);
  scheduleDeletion(turn);
  if (host.actor !== 'client') claimEffects(turn);

  const changed = run.state !== before.state || snapshotOf(run) !== snapshot;
  if (changed) Object.assign(run, { version: run.version + 1, dueAt: nextDueAt(run, now) });
  return { ...turn, changed };
}

/** The state and the history's entries are most of a run, and are never edited in place, so they aren't copied. */
function snapshotOf(run: Run): string {
  return JSON.stringify({ ...run, state: '', history: run.history.length });
}

function apply(turn: Turn, event: Event): void {
  switch (event.type) {
    case 'step_succeeded':
    case 'step_failed':
    case 'step_not_started':
      return endAttempt(turn, event);
    case 'effect_done':
    case 'effect_postponed':
      return acceptReceipt(turn, event);
    case 'signal':
      return receiveSignal(turn, event);
    case 'report':
      return acceptReport(turn, event);
    case 'watch':
      return addWaiter(turn, event.waiter);
    case 'unwatch':
      return removeWaiters(turn, event.waiters);
    case 'told':
      return markTold(turn, event.waiters);
    case 'directive':
      return follow(turn, event);
    case 'directed':
      return markDirected(turn, event.seq, event.slots);
    case 'answer':
      return acceptAnswer(turn, event);
    default:
      return obey(turn, event);
  }
}

/** Moves the run as far as it can go. The deadline is checked before every move. */
function settle(turn: Turn): void {
  const { run, host } = turn;
  // A client's clock is not trusted to end anything.
  const keepsTime = host.actor !== 'client';
  if (keepsTime) lapseLease(turn);
  do {
    if (!isFinished(run) && run.status !== 'paused') {
      takeBufferedSignal(turn);
      resolveWorkflows(turn);
    }
    if (keepsTime) expireIfOverdue(turn);
    tendFan(turn);
  } while (advance(turn) || unwind(turn));
  if (keepsTime) warnIfDue(turn);
}
