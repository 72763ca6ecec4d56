import type { DeadlineSpec } from '../core/deadline-spec.js';
import type { JsonText } from '../core/json.js';
import type { Directive, Seed } from './family.js';
import type { Tally, Waiter } from './run.js';

/** Everything that can happen to a run, other than time passing. Each is safe to apply twice. */
export type Event = StepEvent | EffectEvent | Command | SignalEvent | NeighbourEvent | FamilyEvent;

export type StepEvent =
  | { type: 'step_succeeded'; lease: number; result: JsonText }
  | { type: 'step_failed'; lease: number; error: string; retryInMs?: number; overLimit?: boolean }
  | { type: 'step_not_started'; lease: number };

export type EffectEvent =
  { type: 'effect_done'; id: string; error?: string } | { type: 'effect_postponed'; id: string };

/** What an operator asks for. */
export type Operation =
  | { type: 'pause' | 'resume' | 'cancel' }
  | { type: 'retry'; extendByMs?: number }
  | { type: 'extend'; to: DeadlineSpec };
export type Command = Operation & { id: string };

export interface SignalEvent {
  type: 'signal';
  id: string;
  name: string;
  payload: JsonText;
}

export type Outcome = { result: JsonText } | { failure: string };

export interface Report {
  type: 'report';
  join: number;
  slot: number;
  outcome: Outcome;
}

export type NeighbourEvent =
  Report | { type: 'watch'; waiter: Waiter } | { type: 'unwatch' | 'told'; waiters: readonly Waiter[] };

/** How a child ended. A group that tolerated some failures has both a result and a failure. */
export interface Answer {
  type: 'answer';
  fan: number;
  slot: number;
  /** The latest directive that the child had seen. */
  seq: number;
  result?: JsonText;
  failure?: string;
  /** It completed, and holds something that its parent may want undone. */
  undoable?: boolean;
  undone?: Tally;
}

export interface DirectiveEvent {
  type: 'directive';
  directive: Directive;
  /** For an unborn child: its work, or why that couldn't be made. */
  seed?: Seed | { failure: string };
}

export type FamilyEvent =
  Answer | DirectiveEvent | { type: 'directed'; seq: number; slots: readonly number[] };
