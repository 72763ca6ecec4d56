import { InvalidInputError } from '../core/errors.js';
import { fromJson, toJson } from '../core/json.js';
import { checkLimit, LIMITS } from '../core/limits.js';
import { isFinished } from '../core/status.js';
import { checkName } from '../core/text.js';
import type { NodeOf } from '../workflow/definition.js';
import { failUnlessLate, orFail } from './endings.js';
import { ownerOf } from './family.js';
import { openJoin, range, successesNeeded } from './join.js';
import { owe, owes } from './owed.js';
import type { Run, Waiter } from './run.js';
import { patchState, visibleState } from './state.js';
import type { Turn } from './turn.js';
import { beginWait, endWait, timeoutFor } from './waits.js';

/** `waitForWorkflows`, from both sides: the run that waits, and the run that must tell it. */

export function awaitWorkflows(turn: Turn, node: NodeOf<'workflows'>): void {
  const { run, now } = turn;
  const selected = node.ids(fromJson(visibleState(run)));
  if (!Array.isArray(selected))
    throw new InvalidInputError('waitForWorkflows must select an array of run ids.');
  const ids = [...new Set(selected.map((id) => checkName('An awaited id', id)))];
  checkLimit('The list to wait for', ids.length, LIMITS.awaitedRuns, 'runs');
  if (ids.includes(ownerOf(run))) throw new InvalidInputError("A run can't wait for itself.");

  const join = openJoin(run, node.as, ids.length, successesNeeded(node.name, node.quorum, ids.length));
  run.phase = {
    kind: 'workflows',
    since: now,
    timeoutAt: timeoutFor(turn, node),
    ids,
    join: { ...join, live: range(ids.length) },
  };
  beginWait(turn);
  owe(turn, { kind: 'watch', join: join.id });
}

export function resolveWorkflows(turn: Turn): void {
  const { run } = turn;
  const { phase } = run;
  if (phase.kind !== 'workflows') return;
  const { as, need, wins, live, results, cause = '' } = phase.join;

  if (wins >= need) {
    const states = phase.ids.flatMap((id, slot) =>
      results[slot] ? [[id, fromJson(results[slot])] as const] : [],
    );
    orFail(turn, () => {
      const patch = toJson('The result of the wait', { [as]: Object.fromEntries(states) });
      patchState(run, patch, { phase: { kind: 'done' } });
      endWait(turn, phase);
    });
  } else if (wins + live.length < need) {
    endWait(turn, phase);
    run.phase = { kind: 'ready' };
    failUnlessLate(turn, 'workflows_failed', cause);
  }
}

/** A failed run may yet be retried and complete, so it keeps its waiters. */
export const canStillComplete = (run: Run): boolean => !isFinished(run) || run.status === 'failed';

export function addWaiter({ run }: Turn, waiter: Waiter): void {
  if (!canStillComplete(run)) return;
  // A run waits in one place at a time, so its latest request replaces any before it.
  const known = run.waiters.find(({ id }) => id === waiter.id);
  if (known && known.join >= waiter.join) return;
  run.waiters = [...run.waiters.filter((other) => other !== known), waiter];
  checkLimit('Its list of waiters', run.waiters.length, LIMITS.waiters, 'runs');
}

export function removeWaiters({ run }: Turn, gone: readonly Waiter[]): void {
  run.waiters = run.waiters.filter((waiter) => !gone.some((other) => isSame(other, waiter)));
}

export function markTold({ run }: Turn, told: readonly Waiter[]): void {
  for (const waiter of run.waiters) {
    if (told.some((other) => isSame(other, waiter) && other.verdict === waiter.verdict))
      waiter.verdict = undefined;
  }
  if (!canStillComplete(run)) run.waiters = run.waiters.filter(({ verdict }) => verdict);
}

const isSame = (a: Waiter, b: Waiter): boolean => a.id === b.id && a.join === b.join;

export function tellWaiters(turn: Turn): void {
  const { run } = turn;
  if (run.waiters.some(({ verdict }) => verdict) && !owes(run, 'notify')) owe(turn, { kind: 'notify' });
}

export function isWaitingAt(run: Run | undefined, join: number): boolean {
  return (
    run !== undefined && !isFinished(run) && run.phase.kind === 'workflows' && run.phase.join.id === join
  );
}
