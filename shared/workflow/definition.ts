import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { State } from '../core/json.js';
import type { HandlerContext, Quorum, StepContext, WhileWaiting } from './context.js';

/** A workflow as the engine reads it: checked, untyped, and with times in milliseconds. */

export type StepFn = (state: State, ctx: StepContext) => unknown;
export type HandlerFn = (state: State, ctx: HandlerContext) => unknown;
export type Selector = (state: State) => unknown;

export interface RetryPolicy {
  maxAttempts: number;
  timeoutMs: number;
  backoff: { initialMs: number; factor: number; maxMs: number };
}

/** How long a wait lasts, and what is run in its place if that isn't enough. */
export interface Patience {
  timeoutMs?: number;
  onTimeout?: StepFn;
}

export type Action =
  | { kind: 'step'; run: StepFn; policy: RetryPolicy }
  | { kind: 'delay'; ms: number }
  | ({ kind: 'signal'; signal: string } & Patience)
  | ({ kind: 'workflows'; ids: Selector; quorum: Quorum; as: string } & Patience);

/** One call to the builder. */
export type Item = Action & { name?: string };

export interface Settings {
  name: string;
  schema?: StandardSchemaV1;
  withinMs?: number;
  whileWaiting?: Exclude<WhileWaiting, 'defer'>;
  warnings?: readonly { leadMs: number; handler?: HandlerFn }[];
  onDeadline?: HandlerFn;
  onCancel?: HandlerFn;
}

/** What a builder has collected. */
export interface Spec extends Settings {
  items: readonly Item[];
}

export type Node = Action & {
  name: string;
  /** A short fingerprint of the name, by which a run remembers that it has been here. */
  mark: string;
  next: string | undefined;
};
export type NodeOf<Kind extends Node['kind']> = Extract<Node, { kind: Kind }>;

/** A spec, compiled to a graph of named nodes. */
export interface Flow extends Settings {
  first: string;
  nodes: ReadonlyMap<string, Node>;
}

/** The deployed workflows, by name. */
export type Catalog = ReadonlyMap<string, Flow>;
