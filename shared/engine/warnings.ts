import { isFinished } from '../core/status.js';
import type { EpochMs } from '../core/time.js';
import { deadlineOf } from './deadline.js';
import { record } from './history.js';
import { owe } from './owed.js';
import type { Run } from './run.js';
import type { Turn } from './turn.js';

/** When the next warning is due. A stopped clock brings no deadline nearer, so it has none. */
export function warnsAt(run: Run): EpochMs | undefined {
  const deadlineAt = deadlineOf(run);
  const leads = run.warnings.filter(({ given }) => !given).map(({ leadMs }) => leadMs);
  return deadlineAt === undefined || leads.length === 0 || isFinished(run)
    ? undefined
    : deadlineAt - Math.max(...leads);
}

export function warnIfDue(turn: Turn): void {
  const { run, now } = turn;
  const deadlineAt = deadlineOf(run);
  if (deadlineAt === undefined || isFinished(run)) return;
  for (const warning of run.warnings) {
    if (warning.given || deadlineAt - warning.leadMs > now) continue;
    warning.given = true;
    record(turn, 'workflow_deadline_approaching', { step: run.step, deadlineAt });
    owe(turn, {
      kind: 'handler',
      hook: 'beforeDeadline',
      leadMs: warning.leadMs,
      step: run.step,
      deadlineAt,
    });
  }
}

/** A new deadline gets all of its warnings. */
export function resetWarnings(run: Run): void {
  for (const warning of run.warnings) warning.given = undefined;
}
