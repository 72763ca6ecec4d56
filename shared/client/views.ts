import { fromJson, publicPart } from '../core/json.js';
import { isFinished } from '../core/status.js';
import type { EpochMs } from '../core/time.js';
import { shownDeadline } from '../engine/deadline.js';
import { childId } from '../engine/family.js';
import { countOf } from '../engine/goal.js';
import type { Entry } from '../engine/history.js';
import type { Run } from '../engine/run.js';
import { visibleState } from '../engine/state.js';
import { addTally, isCompensated } from '../engine/undo.js';
import { warnsAt } from '../engine/warnings.js';
import type { HistoryEntry, RunStatus, UndoStatus, WaitingFor } from './types.js';

/** What users see of a run. Keeping this apart from the row leaves the row free to change. */

const dateOf = (time: EpochMs | undefined): Date | null => (time === undefined ? null : new Date(time));

export function statusOf(run: Run, now: EpochMs): RunStatus {
  const wait = !isFinished(run) && 'since' in run.phase ? run.phase : undefined;
  return {
    workflowId: run.id,
    workflow: run.workflow,
    parentId: run.parent?.id ?? null,
    status: run.status,
    step: run.status === 'completed' ? null : run.step,
    stepStartedAt: run.undone ? null : dateOf((run.lease ?? wait)?.since),
    state: fromJson(publicPart(visibleState(run))),
    error: run.error?.message ?? null,
    errorCode: run.error?.code ?? null,
    dispatchedAt: new Date(run.dispatchedAt),
    deadlineAt: dateOf(shownDeadline(run, now)),
    whileWaiting: run.whileWaiting ?? 'defer',
    nextWarningAt: dateOf(warnsAt(run)),
    finishedAt: dateOf(run.finishedAt),
    waitingFor: isFinished(run) ? null : waitingFor(run),
    undo: isCompensated(run) ? undoOf(run) : null,
  };
}

function undoOf(run: Run): UndoStatus {
  const tally = addTally(run.undone, run.fan?.undone);
  const isOver = run.undone !== undefined && run.undo.length === 0;
  const ending = tally.failed > 0 ? 'failed' : 'completed';
  return {
    status: isOver ? ending : 'running',
    remaining: run.undo.map(({ step }) => step).reverse(),
    ...tally,
  };
}

function waitingFor(run: Run): WaitingFor | null {
  const { phase, fan } = run;
  if (fan?.goal) {
    const { shape, wins, losses } = fan.goal;
    const workflowIds = fan.live.map((slot) => childId(run, fan.id, slot));
    return { type: 'children', workflowIds, total: countOf(shape), succeeded: wins, failed: losses };
  }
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
