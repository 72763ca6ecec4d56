import { fromJson, publicPart } from '../core/json.js';
import { isFinished } from '../core/status.js';
import type { EpochMs } from '../core/time.js';
import { shownDeadline } from '../engine/deadline.js';
import type { Entry } from '../engine/history.js';
import type { Run } from '../engine/run.js';
import { warnsAt } from '../engine/warnings.js';
import type { HistoryEntry, RunStatus, WaitingFor } from './types.js';

/** What users see of a run. Keeping this apart from the row leaves the row free to change. */

const dateOf = (time: EpochMs | undefined): Date | null => (time === undefined ? null : new Date(time));

export function statusOf(run: Run, now: EpochMs): RunStatus {
  const wait = !isFinished(run) && 'since' in run.phase ? run.phase : undefined;
  return {
    workflowId: run.id,
    workflow: run.workflow,
    status: run.status,
    step: run.status === 'completed' ? null : run.step,
    stepStartedAt: dateOf((run.lease ?? wait)?.since),
    state: fromJson(publicPart(run.state)),
    error: run.error?.message ?? null,
    errorCode: run.error?.code ?? null,
    dispatchedAt: new Date(run.dispatchedAt),
    deadlineAt: dateOf(shownDeadline(run, now)),
    whileWaiting: run.whileWaiting ?? 'defer',
    nextWarningAt: dateOf(warnsAt(run)),
    finishedAt: dateOf(run.finishedAt),
    waitingFor: isFinished(run) ? null : waitingFor(run),
  };
}

function waitingFor({ phase }: Run): WaitingFor | null {
  switch (phase.kind) {
    case 'delay':
    case 'backoff':
      return { type: phase.kind, until: new Date(phase.until) };
    case 'signal':
      return { type: 'signal', signal: phase.signal, timeoutAt: dateOf(phase.timeoutAt) };
    case 'workflows':
      return {
        type: 'workflows',
        workflowIds: phase.ids.filter((_, slot) => phase.join.live.includes(slot)),
        timeoutAt: dateOf(phase.timeoutAt),
      };
    default:
      return null;
  }
}

export function historyEntryOf({ seq, at, deadlineAt, ...details }: Entry): HistoryEntry {
  return {
    at: new Date(at),
    ...details,
    ...(deadlineAt !== undefined && { deadlineAt: new Date(deadlineAt) }),
  };
}
