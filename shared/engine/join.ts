import { InvalidInputError } from '../core/errors.js';
import { isFinished } from '../core/status.js';
import { messageOf, quote } from '../core/text.js';
import type { Quorum } from '../workflow/context.js';
import { fail } from './endings.js';
import type { Report } from './events.js';
import { nextSeq } from './history.js';
import type { Join, Run } from './run.js';
import { checkSize } from './state.js';
import type { Turn } from './turn.js';

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

export function successesNeeded(step: string, quorum: Quorum, candidates: number): number {
  const need = quorum === 'all' ? candidates : quorum === 'any' ? 1 : quorum;
  if (need > candidates)
    throw new InvalidInputError(`${quote(step)} needs a quorum of ${need}, but its list has ${candidates}.`);
  return need;
}

/** Whoever opens a join also records an entry, which is what keeps its id unique. */
export function openJoin(run: Run, as: string, slots: number, need: number): Join {
  return { id: nextSeq(run), as, need, wins: 0, live: [], failed: [], results: range(slots).map(() => null) };
}

export function acceptReport(turn: Turn, { join: id, slot, outcome }: Report): void {
  const { run } = turn;
  if (!('join' in run.phase) || isFinished(run)) return;
  const { join } = run.phase;
  // An awaited run that failed may have been retried since, and then its success counts.
  const isRecovery = 'result' in outcome && join.failed.includes(slot);
  if (join.id !== id || !(join.live.includes(slot) || isRecovery)) return;

  join.live = join.live.filter((other) => other !== slot);
  join.failed = join.failed.filter((other) => other !== slot);
  if ('failure' in outcome) {
    join.failed.push(slot);
    join.cause ??= messageOf(outcome.failure);
    return;
  }
  try {
    checkSize(run, outcome.result);
    join.results[slot] = outcome.result;
    join.wins += 1;
  } catch (error) {
    join.failed.push(slot);
    fail(turn, 'limit_exceeded', error);
  }
}
