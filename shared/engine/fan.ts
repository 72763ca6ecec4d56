import type { JsonText } from '../core/json.js';
import { isFinished } from '../core/status.js';
import { messageOf } from '../core/text.js';
import type { EpochMs } from '../core/time.js';
import { isSameClock } from './clock.js';
import { clockToInherit, isPastDeadline } from './deadline.js';
import { fail } from './endings.js';
import type { Answer } from './events.js';
import { wantsAnswer, type Brood, type Fan, type Goal, type Order } from './family.js';
import { isLost, isWon, sizeOf, winsIn } from './goal.js';
import { isCleanUp, owe, oweAnew, owes } from './owed.js';
import type { Run } from './run.js';
import { checkSize } from './state.js';
import type { Turn } from './turn.js';
import { addTally, keepChild, mustUndo } from './undo.js';

/** A parent's side of a fan: what it tells its children, and what it makes of their answers. */

export function openFan(run: Run, { id, step, concurrency }: Brood, slots: number[], goal?: Goal): void {
  const seq = run.version + 1;
  const directive = { seq, order: 'run', round: 0 } as const;
  run.fan = { id, step, concurrency, directive, since: seq, pending: slots, live: [], untold: [], goal };
}

/** Whether any child has yet to be told something, or to answer. */
export const hasBusyChildren = ({ fan }: Run): boolean =>
  fan !== undefined && (fan.live.length > 0 || (!fan.goal && fan.pending.length > 0));

/** Brings the directive in line with the run, and starts as many children as there is room for. */
export function tendFan(turn: Turn): void {
  const { run, now } = turn;
  const { fan } = run;
  if (!fan) return;

  const order = orderOf(run, fan);
  const clock = clockToInherit(run);
  if (order !== fan.directive.order || !isSameClock(clock, fan.directive))
    redirect(turn, fan, { order, ...clock });

  const mayStart = !fan.goal || (order === 'run' && !isLost(fan) && !isPastDeadline(run, now));
  const room = order === 'release' ? Infinity : fan.concurrency - fan.live.length;
  const started = mayStart ? fan.pending.splice(0, room) : [];
  fan.live.push(...started);
  fan.untold.push(...started);
  if (fan.untold.length > 0 && !owes(run, 'direct')) owe(turn, { kind: 'direct' });
}

function orderOf(run: Run, { goal }: Fan): Order {
  if (run.status === 'failed') return run.error?.code === 'deadline_exceeded' ? 'expire' : 'fail';
  if (run.status === 'cancelled') return 'cancel';
  if (!goal) return mustUndo(run) ? 'cancel' : 'release';
  if (isWon(goal)) return 'dismiss';
  return run.status === 'paused' || run.owed.some(isCleanUp) ? 'hold' : 'run';
}

function redirect(turn: Turn, fan: Fan, change: Partial<Fan['directive']>): void {
  fan.directive = { ...fan.directive, ...change, seq: turn.run.version + 1 };
  fan.untold = [...fan.live];
  if (fan.untold.length > 0) oweAnew(turn, 'direct');
}

export function markDirected({ run: { fan } }: Turn, seq: number, slots: readonly number[]): void {
  if (fan?.directive.seq !== seq) return;
  fan.untold = without(fan.untold, slots);
  if (!wantsAnswer(fan.directive.order)) fan.live = without(fan.live, slots);
}

export function acceptAnswer(turn: Turn, answer: Answer): void {
  const { run } = turn;
  const { fan } = run;
  const { slot, seq, undone } = answer;
  if (fan?.id !== answer.fan || seq < fan.since || !fan.live.includes(slot)) return;
  if (!wantsAnswer(fan.directive.order)) return;

  fan.live = without(fan.live, [slot]);
  fan.untold = without(fan.untold, [slot]);
  if (undone) fan.undone = addTally(fan.undone, undone);
  if (!fan.goal) return;
  if (answer.undoable) keepChild(run, fan, slot);
  try {
    checkSize(run, answer.result);
    score(fan.goal, slot, answer);
  } catch (error) {
    score(fan.goal, slot, { failure: messageOf(error) });
    if (!isFinished(run) && !isPastDeadline(run, turn.now)) fail(turn, 'limit_exceeded', error);
  }
}

function score(goal: Goal, slot: number, { result, failure }: { result?: JsonText; failure?: string }): void {
  goal.results[slot] = result ?? null;
  const wins = winsIn(goal, slot);
  goal.wins += wins;
  if (failure === undefined) return;
  goal.losses += sizeOf(goal, slot) - wins;
  goal.failed.push(slot);
  goal.cause ??= messageOf(failure);
}

/** The children that failed go back in line. The rest keep their results. */
export function retryFan(turn: Turn, extendTo: EpochMs | undefined): void {
  const { fan } = turn.run;
  const goal = fan?.goal;
  if (!fan || !goal) return;
  for (const slot of goal.failed) {
    goal.wins -= winsIn(goal, slot);
    goal.results[slot] = null;
  }
  fan.pending.unshift(...goal.failed.sort((a, b) => a - b));
  Object.assign(goal, { failed: [], losses: 0, cause: undefined });
  redirect(turn, fan, { round: fan.directive.round + 1, extendTo: extendTo ?? fan.directive.extendTo });
  Object.assign(fan, { since: fan.directive.seq, undone: undefined });
}

const without = (slots: number[], gone: readonly number[]): number[] =>
  slots.filter((slot) => !gone.includes(slot));
