import { CLAIM_MS } from '../core/budgets.js';
import { SECOND } from '../core/time.js';
import type { EffectEvent } from './events.js';
import { dropFiled, record } from './history.js';
import type { Owed, OwedOf } from './run.js';
import type { Turn } from './turn.js';

/** How an owed effect is claimed by one invocation, and then struck off or put back. */

/** A handler is called again only after a crash, and may be what caused it. */
const MAX_HANDLER_CALLS = 3;

const FAILURES = {
  onDeadline: 'deadline_handler_failed',
  onCancel: 'cancel_handler_failed',
  beforeDeadline: 'warning_handler_failed',
} as const;

export function claimEffects(turn: Turn): void {
  const { run, now } = turn;
  for (const owed of run.owed) {
    if (owed.kind === 'handler' && owed.at <= now && owed.attempts >= MAX_HANDLER_CALLS) {
      strikeOff(turn, owed, `The handler did not finish in ${owed.attempts} calls.`);
    }
  }
  for (const owed of run.owed) {
    if (owed.at > now || !canPerform(turn, owed)) continue;
    Object.assign(owed, { at: now + CLAIM_MS, attempts: owed.attempts + 1, claimed: true });
    turn.effects.push(owed);
  }
}

function canPerform(turn: Turn, owed: Owed): boolean {
  const { host, now } = turn;
  if (owed.kind === 'log') return true;
  if (now + CLAIM_MS > host.endsAt) {
    turn.declined = 'short_of_time';
    return false;
  }
  if (owed.kind !== 'handler' || owed.attempts === 0) return true;
  if (owed.hook === 'beforeDeadline' && turn.run.lease) {
    turn.declined = 'step_in_progress';
    return false;
  }
  if (host.runsSteps && !host.alone) turn.declined = 'not_alone';
  return host.runsSteps && host.alone;
}

export function acceptReceipt(turn: Turn, event: EffectEvent): void {
  const owed = turn.run.owed.find(({ id }) => id === event.id);
  if (!owed) return;
  if (event.type === 'effect_done') return strikeOff(turn, owed, event.error);
  owed.at = turn.now + Math.min(2 ** (owed.attempts - 1), 30) * SECOND;
  owed.claimed = undefined;
}

function strikeOff(turn: Turn, owed: Owed, error: string | undefined): void {
  const { run } = turn;
  if (owed.kind === 'handler' && error !== undefined) recordHandlerFailure(turn, owed, error);
  if (owed.kind === 'file') dropFiled(run, owed.upTo);
  if (owed.kind === 'retain') run.pagesDeleteAt = owed.deleteAt;
  run.owed = run.owed.filter((other) => other !== owed);
}

function recordHandlerFailure(turn: Turn, { hook, step }: OwedOf<'handler'>, error: string): void {
  record(turn, FAILURES[hook], { step, error });
}
