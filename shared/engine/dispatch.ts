import { resolveDeadline, type DeadlineSpec } from '../core/deadline-spec.js';
import type { JsonText } from '../core/json.js';
import type { EpochMs } from '../core/time.js';
import type { Flow } from '../workflow/definition.js';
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
  'signals' | 'seenSignals' | 'seenCommands' | 'waiters' | 'warnings' | 'owed'
> {
  return { signals: [], seenSignals: [], seenCommands: [], waiters: [], warnings: [], owed: [] };
}

/** A run before its first write. The deadline is worked out here, once. */
export function newRun(flow: Flow, { id, state, dispatchedAt, deadline }: Dispatch): Run {
  const spec = deadline ?? (flow.withinMs === undefined ? undefined : { afterMs: flow.withinMs });
  return {
    ...emptyLists(),
    id,
    workflow: flow.name,
    version: 0,
    tokens: '',
    status: 'running',
    state,
    step: flow.first,
    phase: { kind: 'new' },
    passed: '',
    attempts: 0,
    dispatchedAt,
    deadlineAt: spec && resolveDeadline(spec, dispatchedAt),
    whileWaiting: flow.whileWaiting,
    warnings: flow.warnings?.map(({ leadMs }) => ({ leadMs })) ?? [],
    history: [],
    filed: 0,
  };
}
