import type { Effect, Owed, Run } from './run.js';
import type { Turn } from './turn.js';

export function owe({ run, now }: Turn, effect: Effect): void {
  // Unique within the run, for good: a handler's idempotency key is made from it.
  const prefix = `${run.version + 1}.`;
  const taken = run.owed
    .filter(({ id }) => id.startsWith(prefix))
    .map(({ id }) => Number(id.slice(prefix.length)));
  run.owed.push({ ...effect, id: `${prefix}${Math.max(-1, ...taken) + 1}`, at: now, attempts: 0 });
}

/** Owes an effect afresh, so that it need not wait for a claim on one that is out of date. */
export function oweAnew(turn: Turn, kind: 'direct' | 'answer'): void {
  turn.run.owed = turn.run.owed.filter((owed) => owed.kind !== kind);
  owe(turn, { kind });
}

export const owes = (run: Run, kind: Effect['kind']): boolean => run.owed.some((owed) => owed.kind === kind);

/** After a retry, no step of the run or of its children may race the clean-up of the expiry before it. */
export const isCleanUp = (owed: Owed): boolean => owed.kind === 'handler' && owed.hook === 'onDeadline';
