import type { Status } from '../core/status.js';
import type { EpochMs } from '../core/time.js';
import { record } from './history.js';
import type { Phase } from './run.js';
import { elapsed } from './steps.js';
import type { Turn } from './turn.js';

/** The status of a run in this phase, unless it is paused or has finished. */
export function statusIn({ kind }: Phase): Status {
  if (kind === 'signal') return 'waiting_for_signal';
  return kind === 'workflows' ? 'waiting_for_workflows' : 'running';
}

export function setStatus({ run }: Turn, status: Status): void {
  run.status = status;
}

export function beginWait(turn: Turn): void {
  const { step, phase } = turn.run;
  setStatus(turn, statusIn(phase));
  record(turn, 'workflow_waiting', { step, signal: phase.kind === 'signal' ? phase.signal : undefined });
}

export function endWait(turn: Turn, wait: { since: EpochMs }): void {
  record(turn, 'wait_ended', { step: turn.run.step, durationMs: elapsed(turn, wait) });
  turn.run.phase = { kind: 'done' };
  setStatus(turn, 'running');
}
