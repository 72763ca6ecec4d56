import { InvalidInputError } from '../core/errors.js';
import type { JsonText } from '../core/json.js';
import { cut, digest, quote } from '../core/text.js';
import type { EpochMs } from '../core/time.js';
import type { Node } from '../workflow/definition.js';
import type { DeadlineClock, Run, Tally } from './run.js';

/**
 * `parallel`, `forEach` and `runWorkflow` are one mechanism: a fan of children, each with a row of its
 * own. Directives go down and answers come up, both as owed effects. No child reads its parent, so no
 * row is hot. These shapes are stored, as part of a run.
 */

/** What it takes to find a fan's children. */
export interface Brood {
  /** Unique within the parent. */
  id: number;
  step: string;
  concurrency: number;
}

export interface Fan extends Brood {
  directive: Directive;
  /** An answer counts only if its child had seen the directive of this number. */
  since: number;

  /** Slots not yet started; started and not yet answered; and of those, the ones that lack the directive. */
  pending: number[];
  live: number[];
  untold: number[];

  /** Absent when the children have completed, and are being undone or released. */
  goal?: Goal;
  /** What the children that failed have undone. */
  undone?: Tally;
}

export type Shape =
  | { kind: 'child'; workflow: string }
  | { kind: 'parallel'; branches: string[] }
  /** If there are more items than slots, each slot is a group that works through a slice of them. */
  | { kind: 'each'; count: number; fingerprint: string };

/** The successes that end a fan, and the failures that it can bear. */
export interface Target {
  need: number;
  spare: number;
}

export interface Goal extends Target {
  shape: Shape;
  wins: number;
  losses: number;
  results: (JsonText | null)[];
  failed: number[];
  /** Why the first of the failures failed. */
  cause?: string;
}

/**
 * `run` and `hold` follow a live parent, and the next three say how it ended.
 * `dismiss`: it has its quorum without this child. `release`: nothing will ever be undone.
 */
export type Order = 'run' | 'hold' | 'expire' | 'fail' | 'cancel' | 'dismiss' | 'release';

/** All that a parent wants of its children. A later one replaces an earlier one whole. */
export interface Directive extends DeadlineClock {
  /** The parent's version when it was made. */
  seq: number;
  order: Order;
  /** Counts the parent's retries, the last of which gave failed children until `extendTo`. */
  round: number;
  extendTo?: EpochMs;
}

export interface Parent {
  id: string;
  step: string;
  fan: number;
  slot: number;
  directive: Directive;
  /** The number of the last directive that it has answered. */
  answered?: number;
  /** Makes it a part: a branch, an item or a group, which belongs to this run and has no voice of its own. */
  owner?: string;
  /** State that a part can read, but that is not in its result. */
  scope?: JsonText;
  group?: Target;
}

/** A child's work. */
export interface Seed extends Pick<Run, 'state' | 'step' | 'phase' | 'whileWaiting' | 'warnings'> {
  withinMs?: number;
  scope?: JsonText;
  group?: Target;
}

export const isGoing = (order: Order): boolean => order === 'run' || order === 'hold';
export const wantsAnswer = (order: Order): boolean => order !== 'dismiss' && order !== 'release';

export const isPart = (run: Run): boolean => run.parent?.owner !== undefined;

/** The run that users know this row's work by. */
export const ownerOf = (run: Run): string => run.parent?.owner ?? run.id;

/** Whether this row is the one to run a node. A deploy may have moved the node into a part, or out of one. */
export const isHomeTo = (run: Run, { home }: Node): boolean =>
  run.parent?.group !== undefined || home === (isPart(run) ? run.parent?.step : undefined);

/** Whether its endings are logged, and its handlers called. */
export const hasOwnVoice = (run: Run): boolean => !isPart(run) && run.phase.kind !== 'unborn';

const CHILD_SUFFIX = /~[0-9a-f]{20}$/;

/** Worked out, not stored, so that making a child twice makes it once. */
export function childId(parent: Run, fan: number, slot: number): string {
  const family = cut(parent.id.replace(CHILD_SUFFIX, ''), 100);
  return `${family}~${digest(20, parent.id, parent.dispatchedAt, fan, slot)}`;
}

export function checkNewId(id: string): string {
  if (!CHILD_SUFFIX.test(id)) return id;
  throw new InvalidInputError(`${quote(id)} ends in "~" and 20 hex digits, which is kept for child runs.`);
}
