/** The statuses in which a run waits on something outside itself. */
export const WAITING = ['paused', 'waiting_for_signal', 'waiting_for_workflows'] as const;
const UNFINISHED = ['running', ...WAITING] as const;
export const STATUSES = [...UNFINISHED, 'failed', 'cancelled', 'completed'] as const;

export type Status = (typeof STATUSES)[number];

export type ErrorCode =
  | 'deadline_exceeded'
  | 'step_failed'
  | 'step_missing'
  | 'workflow_missing'
  | 'workflows_failed'
  | 'wait_timed_out'
  | 'loop_exhausted'
  | 'child_failed'
  | 'parent_failed'
  | 'limit_exceeded';

export function isFinished({ status }: { status: Status }): boolean {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}

export function isWaiting({ status }: { status: Status }): boolean {
  return status !== 'running' && !isFinished({ status });
}
