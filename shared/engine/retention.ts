import { isFinished } from '../core/status.js';
import { SECOND } from '../core/time.js';
import { hasBusyChildren } from './fan.js';
import { owe, owes } from './owed.js';
import type { Turn } from './turn.js';

/** A run may be deleted only once it has finished and has nothing left to do or to undo. Its filed history follows it. */
export function scheduleDeletion(turn: Turn): void {
  const { run, now, host } = turn;
  const isNeeded =
    run.lease !== undefined || run.owed.length > 0 || run.undo.length > 0 || hasBusyChildren(run);
  if (host.retentionMs !== undefined && isFinished(run) && !isNeeded) {
    // Whole seconds, as a TTL is.
    run.deleteAt ??= Math.ceil((now + host.retentionMs) / SECOND) * SECOND;
  }
  if (run.filed > 0 && run.pagesDeleteAt !== run.deleteAt && !owes(run, 'retain')) {
    owe(turn, { kind: 'retain', deleteAt: run.deleteAt });
  }
}
