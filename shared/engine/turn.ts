import type { JsonText } from '../core/json.js';
import type { EpochMs } from '../core/time.js';
import type { Catalog, Work } from '../workflow/definition.js';
import type { Lease, Owed, Run } from './run.js';

/** Who is applying a transition, and so what it can take on. */
export interface Host {
  actor: 'runner' | 'sweeper' | 'client';
  /** Only a runner has one. Without it, a run can still expire but can't move on. */
  catalog?: Catalog;
  /** Whether this is the run that the invocation was sent for, rather than a neighbour that it writes to. */
  runsSteps: boolean;
  /** Whether no other run would be harmed if user code killed the process. */
  alone: boolean;
  /** When the invocation will be cut off. */
  endsAt: EpochMs;
  retentionMs?: number;
}

/** An attempt that the host may make once its write has won. */
export interface Attempt extends Work {
  lease: Lease;
  step: string;
  compensation?: Work;
  /** Makes it the compensation of a step that returned this. */
  undoes?: JsonText;
}

/** One transition in progress. `run` is a private copy, which the rules edit in place. */
export interface Turn {
  readonly run: Run;
  readonly now: EpochMs;
  readonly host: Host;
  /** What the host takes on with this write. */
  readonly effects: Owed[];
  attempt?: Attempt;
  /** Why the host left work that is due. */
  declined?: 'short_of_time' | 'not_alone' | 'step_in_progress' | 'workflow_missing';
}
