import pMap from 'p-map';
import { MISSING_RUN_GRACE_MS } from '../core/budgets.js';
import { LimitExceededError, RunNotFoundError } from '../core/errors.js';
import { publicPart } from '../core/json.js';
import { LIMITS } from '../core/limits.js';
import { isFinished, type Status } from '../core/status.js';
import { quote } from '../core/text.js';
import type { Event, Outcome } from '../engine/events.js';
import type { OwedOf, Run, Waiter } from '../engine/run.js';
import { canStillComplete, isWaitingAt } from '../engine/waiters.js';
import type { Performer } from './effects.js';

/** The two promises across rows that `waitForWorkflows` makes. Both are safe to repeat. */

export const NEIGHBOURS_AT_ONCE = { concurrency: 16, stopOnError: false };

/** Asks each awaited run to report when it ends, and takes the report at once from one that has. */
export async function watch(performer: Performer, run: Run, { id, join }: OwedOf<'watch'>): Promise<Event[]> {
  const { phase } = run;
  if (phase.kind !== 'workflows' || !isWaitingAt(run, join)) return [{ type: 'effect_done', id }];

  const events: Event[] = [];
  let isAnyMissing = false as boolean;
  const watchOne = async (slot: number): Promise<void> => {
    const targetId = phase.ids[slot] ?? '';
    const report = (outcome: Outcome): void => void events.push({ type: 'report', join, slot, outcome });
    try {
      const target = await register(performer, targetId, { id: run.id, join, slot });
      if (isFinished(target)) report(outcomeOf(target, target.status));
    } catch (error) {
      if (error instanceof LimitExceededError)
        report({ failure: `Can't wait for run ${quote(targetId)}. ${error.message}` });
      else if (!(error instanceof RunNotFoundError)) throw error;
      else if (performer.ports.clock.now() < phase.since + MISSING_RUN_GRACE_MS) isAnyMissing = true;
      else report({ failure: error.message });
    }
  };
  await pMap(phase.join.live, watchOne, NEIGHBOURS_AT_ONCE);
  return [...events, { type: isAnyMissing ? 'effect_postponed' : 'effect_done', id }];
}

async function register({ ports, tell }: Performer, id: string, waiter: Waiter): Promise<Run> {
  const known = await ports.store.read(id);
  if (!known) throw new RunNotFoundError(id);
  if (!canStillComplete(known)) return known;

  // A waiter that gives up doesn't say so. Its place is freed only when another needs it.
  const gone: Waiter[] = [];
  const check = async (other: Waiter): Promise<void> => {
    if (!isWaitingAt(await ports.store.read(other.id), other.join)) gone.push(other);
  };
  if (known.waiters.length >= LIMITS.waiters) await pMap(known.waiters, check, NEIGHBOURS_AT_ONCE);
  return tell({
    id,
    events: [
      { type: 'unwatch', waiters: gone },
      { type: 'watch', waiter },
    ],
  });
}

export async function notify({ tell }: Performer, run: Run): Promise<Event> {
  const waiters = run.waiters.filter(({ verdict }) => verdict);
  const notifyOne = ({ id, join, slot, verdict = run.status }: Waiter): Promise<unknown> =>
    tell({ id, events: [{ type: 'report', join, slot, outcome: outcomeOf(run, verdict) }] }).catch(
      unlessDeleted,
    );
  await pMap(waiters, notifyOne, NEIGHBOURS_AT_ONCE);
  return { type: 'told', waiters };
}

export function unlessDeleted(error: unknown): void {
  if (!(error instanceof RunNotFoundError)) throw error;
}

function outcomeOf(run: Run, verdict: Status): Outcome {
  if (verdict === 'completed') return { result: publicPart(run.state) };
  const ending = verdict === 'cancelled' ? 'was cancelled' : 'failed';
  return { failure: `Run ${quote(run.id)} ${ending}${run.error ? `: ${run.error.message}` : '.'}` };
}
