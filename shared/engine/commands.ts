import { RunStatusError } from '../core/errors.js';
import { checkLimit, LIMITS } from '../core/limits.js';
import { isFinished } from '../core/status.js';
import { quote } from '../core/text.js';
import type { EpochMs } from '../core/time.js';
import { setStatus } from './clock.js';
import { cancel } from './endings.js';
import type { Command } from './events.js';
import { extend, moveDeadline } from './extension.js';
import { isPart, ownerOf } from './family.js';
import { retryFan } from './fan.js';
import { record, unfiledBytes } from './history.js';
import type { Run } from './run.js';
import type { Turn } from './turn.js';
import { isCompensated } from './undo.js';
import { statusIn } from './waits.js';

/** What an operator can do to a run. */

const REMEMBERED_COMMANDS = 16;

const ALLOWED: Record<Command['type'], (run: Run) => boolean> = {
  pause: (run) => !isFinished(run) && run.status !== 'paused',
  resume: (run) => run.status === 'paused',
  cancel: (run) => !isFinished(run),
  extend: (run) => !isFinished(run),
  retry: (run) => run.status === 'failed',
};

export function obey(turn: Turn, command: Command): void {
  const { run } = turn;
  if (run.seenCommands.includes(command.id)) return;
  if (!ALLOWED[command.type](run)) throw new RunStatusError(run.id, run.status, command.type);
  const objection = objectionTo(run, command.type);
  if (objection) throw new RunStatusError(run.id, run.status, command.type, objection);
  if (command.type !== 'cancel') checkBacklog(run);
  run.seenCommands = [...run.seenCommands, command.id].slice(-REMEMBERED_COMMANDS);

  switch (command.type) {
    case 'pause':
      return pause(turn);
    case 'resume':
      return resume(turn);
    case 'cancel':
      return cancel(turn);
    case 'retry':
      return retry(turn, command.extendByMs && turn.now + command.extendByMs);
    case 'extend':
      return extend(turn, command.to);
  }
}

export function objectionTo(run: Run, operation: Command['type'] | 'signal'): string | undefined {
  const { parent } = run;
  if (isPart(run)) return `it is a part of run ${quote(ownerOf(run))}, which speaks for it`;
  if (operation === 'resume' && parent?.directive.order === 'hold')
    return `its parent, ${quote(parent.id)}, is paused`;
  if (operation === 'extend' && parent && !run.deadlineAt && !run.stopped)
    return `its deadline is that of its parent, ${quote(parent.id)}`;
  if (operation !== 'retry') return undefined;
  if (parent) return `it is a child, so retry its parent, ${quote(parent.id)}`;
  return isCompensated(run) ? 'its steps are compensated, so dispatch a new run' : undefined;
}

export function checkBacklog(run: Run): void {
  checkLimit(
    'The history that no runner has filed yet',
    unfiledBytes(run),
    LIMITS.unfiledHistoryBytes,
    'bytes',
  );
}

export function pause(turn: Turn): void {
  setStatus(turn, 'paused');
  record(turn, 'workflow_paused', { step: turn.run.step });
}

export function resume(turn: Turn): void {
  setStatus(turn, statusIn(turn.run.phase));
  record(turn, 'workflow_resumed', { step: turn.run.step });
}

/** Unless it is given more time, an overdue run expires again. */
export function retry(turn: Turn, until?: EpochMs): void {
  const { run } = turn;
  Object.assign(run, { status: 'running', error: undefined, finishedAt: undefined, deleteAt: undefined });
  // An attempt that is still in progress becomes the first of the new allowance.
  if (run.lease && run.attempts > 1) run.lease.last = undefined;
  run.attempts = run.lease ? 1 : 0;
  // A delay keeps its end, but a wait begins afresh.
  if (['backoff', 'signal', 'workflows', 'failing'].includes(run.phase.kind)) run.phase = { kind: 'ready' };
  record(turn, 'workflow_retried', { step: run.step });
  retryFan(turn, until);
  if (until !== undefined && until > (run.deadlineAt ?? Infinity)) moveDeadline(turn, until);
}
