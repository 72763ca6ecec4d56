import type { JsonText } from '../core/json.js';
import type { ErrorCode, Status } from '../core/status.js';
import type { EpochMs } from '../core/time.js';
import type { Brood, Fan, Parent } from './family.js';
import type { Entry } from './history.js';

/**
 * All that is known about a run. One row holds it, and only `transition` changes it.
 * These shapes are stored: a change to one needs a new format and a migration.
 */
export interface Run extends DeadlineClock {
  id: string;
  workflow: string;
  /** Counts writes, and fences them. */
  version: number;
  /** The tokens of the latest writes, by which a writer whose reply was lost recognises its own. */
  tokens: string;

  status: Status;
  error?: { code: ErrorCode; message: string };
  state: JsonText;

  /** The node that the run stands at, and how far it has got there. */
  step: string;
  phase: Phase;
  /** The marks of the nodes behind it, so that a deploy which moves one can't make it run again. */
  passed: string;
  attempts: number;
  lease?: Lease;
  /** The last attempt died with its process, so the next must not share one. */
  suspect?: true;
  /** The wait that it stands at has timed out, so its `onTimeout` runs in its place. */
  timedOut?: true;
  /** The loops that it is in, once they have come round. */
  loops: Loop[];

  parent?: Parent;
  fan?: Fan;
  /** What would have to be undone, oldest first. */
  undo: Undoable[];
  /** Present from the moment that undoing begins. */
  undone?: Tally;

  dispatchedAt: EpochMs;
  whileWaiting?: 'stop-clock' | 'expire';
  givenBackMs?: number;
  warnings: { leadMs: number; given?: true }[];
  finishedAt?: EpochMs;
  /** The sweeper should look at the run by this time. */
  dueAt?: EpochMs;
  /** When DynamoDB may delete the run, and the same for its filed history. */
  deleteAt?: EpochMs;
  pagesDeleteAt?: EpochMs;

  signals: Signal[];
  /** Fingerprints of every signal's id, and of the latest commands', so that a repeat does nothing. */
  seenSignals: string[];
  seenCommands: string[];
  waiters: Waiter[];
  owed: Owed[];

  /** The entries not yet moved to the history table, and how many have been. */
  history: Entry[];
  filed: number;
}

export interface DeadlineClock {
  deadlineAt?: EpochMs;
  /** Holds a deadline while its clock is stopped. */
  stopped?: { since: EpochMs; deadlineAt: EpochMs };
}

export type Phase =
  | { kind: 'new' | 'ready' | 'done' }
  /** A child that has a row, but has not been given its work. */
  | { kind: 'unborn' }
  /** It went wrong after the deadline. That stands only if the deadline is moved. */
  | { kind: 'failing'; code: ErrorCode; message: string }
  | { kind: 'children'; since: EpochMs }
  | { kind: 'delay' | 'backoff'; since: EpochMs; until: EpochMs }
  | { kind: 'signal'; since: EpochMs; timeoutAt?: EpochMs; signal: string }
  | { kind: 'workflows'; since: EpochMs; timeoutAt?: EpochMs; ids: string[]; join: Join };
export type PhaseOf<Kind extends Phase['kind']> = Phase & { kind: Kind };

/** The right to run one attempt. It outlives a pause, a cancel and an expiry. */
export interface Lease {
  /** The version of the write that took it. */
  id: number;
  since: EpochMs;
  until: EpochMs;
  /** No attempt follows this one. */
  last?: true;
  /** The step has a compensation. */
  undoable?: true;
}

export interface Loop {
  step: string;
  /** Iterations finished, and how many of them came before the last retry. */
  count: number;
  excused?: number;
}

/** A completed step with what it returned, or the completed children of a fan. */
export type Undoable = { step: string; result: JsonText } | (Brood & { slots: number[] });

export interface Tally {
  compensated: number;
  failed: number;
}

export interface Signal {
  name: string;
  payload: JsonText;
}

/** The outcomes of several other runs, collected by slot. */
export interface Join {
  /** Tells this join from the run's earlier ones, whose reports may still be on their way. */
  id: number;
  /** The key of the state that gets the results. */
  as: string;
  /** Successes needed, and had. */
  need: number;
  wins: number;
  live: number[];
  failed: number[];
  results: (JsonText | null)[];
  /** Why the first of the failures failed. */
  cause?: string;
}

/** Another run's claim to be told how this one ends. */
export interface Waiter {
  id: string;
  join: number;
  slot: number;
  /** How this run ended, until the waiter has been told. A retry may revive it before then. */
  verdict?: Status;
}

export type Hook = 'onDeadline' | 'onCancel' | 'beforeDeadline';

export type Effect =
  | { kind: 'log'; entry: Entry }
  | { kind: 'handler'; hook: Hook; leadMs?: number; step: string; deadlineAt?: EpochMs }
  | { kind: 'watch'; join: number }
  | { kind: 'notify' | 'direct' | 'answer' }
  | { kind: 'file'; upTo: number }
  | { kind: 'retain'; deleteAt?: EpochMs };

/** An effect is stored by the write that causes it, and struck off by one after it was performed. */
export type Owed = Effect & {
  id: string;
  /** When it may next be claimed. */
  at: EpochMs;
  attempts: number;
  claimed?: true;
};
export type OwedOf<Kind extends Effect['kind']> = Owed & { kind: Kind };
