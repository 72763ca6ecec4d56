import { resolveDeadline, type DeadlineSpec } from '../core/deadline-spec.js';
import { EMPTY, type JsonText } from '../core/json.js';
import type { EpochMs } from '../core/time.js';
import type { Flow } from '../workflow/definition.js';
import { checkNewId } from './family.js';
import type { Run } from './run.js';

export interface Dispatch {
  id: string;
  state: JsonText;
  dispatchedAt: EpochMs;
  /** Replaces the workflow's own. */
  deadline?: DeadlineSpec;
}

/** The lists of a run, which its row leaves out while they are empty. */
export function emptyLists(): Pick<
  Run,
  'signals' | 'seenSignals' | 'seenCommands' | 'waiters' | 'warnings' | 'loops' | 'undo' | 'owed'
> {
  return {
    signals: [],
    seenSignals: [],
    seenCommands: [],
    waiters: [],
    warnings: [],
    loops: [],
    undo: [],
    owed: [],
  };
}

export function blankRun(id: string, workflow: string, step: string, dispatchedAt: EpochMs): Run {
  return {
    ...emptyLists(),
    id,
    workflow,
    version: 0,
    tokens: '',
    status: 'running',
    state: EMPTY,
    step,
    phase: { kind: 'new' },
    passed: '',
    attempts: 0,
    dispatchedAt,
    history: [],
    filed: 0,
  };
}

/** A run before its first write. The deadline is worked out here, once. */
export function newRun(flow: Flow, { id, state, dispatchedAt, deadline }: Dispatch): Run {
  const spec = deadline ?? (flow.withinMs === undefined ? undefined : { afterMs: flow.withinMs });
  return {
    ...blankRun(checkNewId(id), flow.name, flow.first, dispatchedAt),
    state,
    deadlineAt: spec && resolveDeadline(spec, dispatchedAt),
    whileWaiting: flow.whileWaiting,
    warnings: warningsOf(flow),
  };
}

export const warningsOf = ({ warnings = [] }: Flow): Run['warnings'] =>
  warnings.map(({ leadMs }) => ({ leadMs }));
