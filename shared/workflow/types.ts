import type { Duration } from '../core/time.js';
import type { HandlerContext, Quorum, RetryOptions, StepContext, WhileWaiting } from './context.js';
import type { Either, Empty, HandlerState, Merge, Patch, Public, StepResult } from './state-types.js';

declare const TYPES: unique symbol;

/** Any workflow, as the client and a workflows module see it. */
export interface WorkflowRef<Input = never, State = unknown> {
  readonly name: string;
  /** For the type checker only. */
  readonly [TYPES]: (input: Input) => State;
}

/** The builder that each kind of chain goes on with. `Added` is the part of `State` that the chain itself made. */
interface Chains<Input, Initial, State, Added> {
  workflow: Workflow<Input, Initial, State>;
  block: Steps<'block', never, never, State, Added>;
}
type Kind = keyof Chains<never, never, never, never>;
type Adding<K extends Kind, Input, Initial, State, Added, New> = Chains<
  Input,
  Initial,
  Merge<State, New>,
  Merge<Added, New>
>[K];

export interface WaitOptions {
  /** Where a run stands while it waits here. Default: derived from the step before. */
  name?: string;
  /** Fails the run if the wait lasts this long. Default: wait for ever. */
  timeout?: Duration;
  onTimeout?: undefined;
}

interface Fallback<State, Result> extends Pick<WaitOptions, 'name'> {
  timeout: Duration;
  /** Runs as a step when the wait times out, and the run goes on with what it returns. */
  onTimeout: (state: State, ctx: StepContext) => Result | Promise<Result>;
}

interface AwaitOptions<Key> {
  quorum?: Quorum;
  as?: Key;
}

/** Builders are immutable: each method returns a new one. */
export interface Steps<K extends Kind, Input, Initial, State, Added> {
  /** Runs code, and merges the object that it returns into the state. */
  step<Result extends StepResult>(
    name: string,
    run: (state: State, ctx: StepContext) => Result | Promise<Result>,
    options?: RetryOptions,
  ): Adding<K, Input, Initial, State, Added, Patch<Result>>;

  /** Sleeps. The run stays `running`, and the time counts toward its deadline. */
  delay(duration: Duration, options?: { name?: string }): Chains<Input, Initial, State, Added>[K];

  /** Waits for one signal, and merges its payload into the state. */
  waitForSignal<Payload extends object = Empty>(
    signal: string,
    options?: WaitOptions,
  ): Adding<K, Input, Initial, State, Added, Public<Patch<Payload>>>;
  waitForSignal<Payload extends object = Empty, Instead extends StepResult = Payload>(
    signal: string,
    options: Fallback<State, Instead>,
  ): Adding<K, Input, Initial, State, Added, Either<Public<Patch<Payload>> | Patch<Instead>>>;

  /** Waits for other runs to complete, and puts their public states, by id, under `as` (default `workflows`). */
  waitForWorkflows<Other extends object = Record<string, unknown>, Key extends string = 'workflows'>(
    ids: (state: State) => readonly string[],
    options?: WaitOptions & AwaitOptions<Key>,
  ): Adding<K, Input, Initial, State, Added, Record<Key, Record<string, Other>>>;
  waitForWorkflows<
    Other extends object = Record<string, unknown>,
    Key extends string = 'workflows',
    Instead extends StepResult = Empty,
  >(
    ids: (state: State) => readonly string[],
    options: Fallback<State, Instead> & AwaitOptions<Key>,
  ): Adding<K, Input, Initial, State, Added, Either<Record<Key, Record<string, Other>> | Patch<Instead>>>;
}

type Handler<Initial, State> = (state: HandlerState<Initial, State>, ctx: HandlerContext) => unknown;

/** `Input` is what a dispatch gives, `Initial` the state made from it, and `State` the state after the last step. */
export interface Workflow<Input, Initial, State>
  extends Steps<'workflow', Input, Initial, State, Empty>, WorkflowRef<Input, Public<State>> {
  /** Sets the deadline, counted from dispatch. */
  mustCompleteWithin(duration: Duration, options?: { whileWaiting?: WhileWaiting }): this;

  /** Logs a warning this long before the deadline, and calls the handler if there is one. */
  beforeDeadline(duration: Duration, handler?: Handler<Initial, State>): this;

  /** Cleans up after a run has expired. */
  onDeadline(handler: Handler<Initial, State>): this;

  /** Cleans up after a run was cancelled. */
  onCancel(handler: Handler<Initial, State>): this;
}
