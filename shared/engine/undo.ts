import { isFinished } from '../core/status.js';
import { quote } from '../core/text.js';
import type { EpochMs } from '../core/time.js';
import { isGoing, type Fan } from './family.js';
import { hasBusyChildren, openFan } from './fan.js';
import { isBacklogged, record, type Entry } from './history.js';
import type { Run, Tally } from './run.js';
import { startAttempt } from './steps.js';
import type { Turn } from './turn.js';

/**
 * A run keeps a stack of what it would have to undo. Once it has finished, the stack is taken down:
 * by compensating if it ended badly, and otherwise by releasing the children that were kept for it.
 */

const NOTHING_UNDONE: Tally = { compensated: 0, failed: 0 };

export function addTally(a: Tally = NOTHING_UNDONE, b: Tally = NOTHING_UNDONE): Tally {
  return { compensated: a.compensated + b.compensated, failed: a.failed + b.failed };
}

/** Whether the run has, or will have, anything compensated. */
export const isCompensated = (run: Run): boolean =>
  run.undone !== undefined || (mustUndo(run) && (run.undo.length > 0 || run.fan?.undone !== undefined));

/** A completed child shares its parent's fate. */
export function mustUndo(run: Run): boolean {
  if (run.status !== 'completed') return isFinished(run);
  const order = run.parent?.directive.order ?? 'release';
  return run.undone !== undefined || !(isGoing(order) || order === 'release');
}

const isReleased = (run: Run): boolean =>
  run.status === 'completed' && (run.parent?.directive.order ?? 'release') === 'release';

export function keepChild(run: Run, { id, step, concurrency }: Fan, slot: number): void {
  const top = run.undo.at(-1);
  if (top && 'slots' in top && top.id === id) top.slots.push(slot);
  else run.undo.push({ id, step, concurrency, slots: [slot] });
}

/** Undoing comes after the step in progress, the children and the handler. */
const isFree = (run: Run): boolean =>
  !run.lease &&
  !hasBusyChildren(run) &&
  !isBacklogged(run) &&
  !run.owed.some(({ kind }) => kind === 'handler');

/** When the next compensation can be tried. */
export function compensatesAt(run: Run, now: EpochMs): EpochMs | undefined {
  if (!run.undone || run.undo.length === 0 || !isFree(run)) return undefined;
  return run.phase.kind === 'backoff' ? run.phase.until : now;
}

/** Makes one move down the stack, if one is due, and says whether it did. */
export function unwind(turn: Turn): boolean {
  const { run } = turn;
  if (isCompensated(run)) return isFree(run) && undo(turn);
  return isReleased(run) && !hasBusyChildren(run) && release(run);
}

function release(run: Run): boolean {
  const [top] = run.undo.slice(-1);
  if (!top) return false;
  if ('slots' in top) openFan(run, top, top.slots);
  run.undo.pop();
  return true;
}

function undo(turn: Turn): boolean {
  const { run, now, host } = turn;
  if (!run.undone || run.fan) {
    // The children have come to rest: those that were live at the end, or those on top of the stack.
    if (run.undone) run.undo.pop();
    run.undone = addTally(run.undone, run.fan?.undone);
    run.fan = undefined;
    return moveOn(turn);
  }

  const top = run.undo.at(-1);
  if (!top) return false;
  if ('slots' in top) {
    openFan(run, top, top.slots.toReversed());
    return true;
  }
  if (!host.catalog || (compensatesAt(run, now) ?? Infinity) > now) return false;

  const node = host.catalog.get(run.workflow)?.nodes.get(top.step);
  if (node?.kind !== 'step' || !node.compensation) {
    return endCompensation(turn, { error: `The compensation of step ${quote(top.step)} is not deployed.` });
  }
  startAttempt(turn, { step: top.step, ...node.compensation, undoes: top.result });
  return false;
}

/** One that has failed for good doesn't hold up the rest. */
export function endCompensation(turn: Turn, details: Pick<Entry, 'durationMs' | 'attempt' | 'error'>): true {
  const { run } = turn;
  const failed = details.error === undefined ? 0 : 1;
  record(turn, failed ? 'compensation_failed' : 'compensation_completed', {
    step: run.undo.pop()?.step,
    ...details,
  });
  run.undone = addTally(run.undone, { compensated: 1 - failed, failed });
  return moveOn(turn);
}

function moveOn(turn: Turn): true {
  const { run } = turn;
  Object.assign(run, { phase: { kind: 'ready' }, attempts: 0 });
  if (run.undo.length === 0) record(turn, 'undo_finished', run.undone);
  return true;
}
