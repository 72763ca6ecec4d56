import { LIMITS } from '../core/limits.js';
import { isFinished } from '../core/status.js';
import { bytes } from '../core/text.js';
import type { EpochMs } from '../core/time.js';
import { hasOwnVoice } from './family.js';
import { owe, owes } from './owed.js';
import type { Run } from './run.js';
import type { Turn } from './turn.js';

/** Rows hold an event as its position in this list, so add only at the end. */
export const EVENTS = [
  'workflow_started',
  'step_completed',
  'workflow_completed',
  'step_failed',
  'workflow_failed',
  'workflow_deadline_exceeded',
  'deadline_handler_failed',
  'workflow_cancelled',
  'cancel_handler_failed',
  'workflow_paused',
  'workflow_resumed',
  'workflow_retried',
  'workflow_waiting',
  'delay_started',
  'wait_ended',
  'signal_received',
  'workflow_deadline_extended',
  'workflow_deadline_approaching',
  'warning_handler_failed',
  'wait_timed_out',
  'branch_taken',
  'branch_skipped',
  'loop_repeated',
  'children_started',
  'compensation_completed',
  'compensation_retrying',
  'compensation_failed',
  'undo_finished',
] as const;
export type EventName = (typeof EVENTS)[number];

/** These are in the history only. Every other event is a log line too. */
const UNLOGGED = new Set<EventName>([
  'step_completed',
  'delay_started',
  'wait_ended',
  'signal_received',
  'branch_taken',
  'branch_skipped',
  'loop_repeated',
  'children_started',
  'compensation_completed',
]);

/** A run speaks for its branches and items, which log only what went wrong in a step. */
const LOGGED_BY_PARTS = new Set<EventName>(['step_failed', 'compensation_retrying', 'compensation_failed']);

export interface Entry {
  seq: number;
  at: EpochMs;
  event: EventName;
  step?: string;
  /** How long the step or wait that ends here took. */
  durationMs?: number;
  attempt?: number;
  error?: string;
  signal?: string;
  /** The iterations that a loop has finished, or the branches or items that a fan has. */
  count?: number;
  compensated?: number;
  failed?: number;
  deadlineAt?: EpochMs;
  lateMs?: number;
  detectedBy?: 'runner' | 'sweeper';
}

/** A short run keeps its history in its own row, and so pays no write for it. */
const PAGE_ENTRIES = 16;
const PAGE_BYTES = 2048;

export const nextSeq = (run: Run): number => run.filed + run.history.length;

export function record(
  turn: Turn,
  event: EventName,
  details: Omit<Entry, 'seq' | 'at' | 'event'> = {},
): void {
  const entry = { seq: nextSeq(turn.run), at: turn.now, event, ...details };
  turn.run.history.push(entry);
  if (hasOwnVoice(turn.run) ? !UNLOGGED.has(event) : LOGGED_BY_PARTS.has(event))
    owe(turn, { kind: 'log', entry });
}

/** Each transition asks several times, and an entry never changes. */
const sizes = new WeakMap<Entry, number>();

export function unfiledBytes({ history }: Run): number {
  return history.reduce((sum, entry) => {
    if (!sizes.has(entry)) sizes.set(entry, bytes(JSON.stringify(entry)));
    return sum + (sizes.get(entry) ?? 0);
  }, 0);
}

/** A run takes on nothing new while its history piles up, so that its row always has room to expire. */
export const isBacklogged = (run: Run): boolean => unfiledBytes(run) > LIMITS.unfiledHistoryBytes;

export function fileHistory(turn: Turn): void {
  const { run } = turn;
  const full = isFinished(run)
    ? isBacklogged(run)
    : run.history.length >= PAGE_ENTRIES || unfiledBytes(run) > PAGE_BYTES;
  if (full && !owes(run, 'file')) owe(turn, { kind: 'file', upTo: nextSeq(run) });
}

export function dropFiled(run: Run, upTo: number): void {
  run.history = run.history.filter(({ seq }) => seq >= upTo);
  run.filed = upTo;
}
