import type { Duration } from '../core/time.js';

/** Writes `user_log` lines, tagged with the run, to the engine's log group. */
export interface Logger {
  info(message: string, data?: Record<string, unknown>): void;
  warn(message: string, data?: Record<string, unknown>): void;
  error(message: string, data?: Record<string, unknown>): void;
}

export interface StepContext {
  readonly workflowId: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** The same for every attempt at this piece of work, and different for any other. */
  readonly idempotencyKey: string;
  readonly deadlineAt: Date | undefined;
  /** The time left until the deadline: never negative, and `Infinity` if there is none. */
  remainingMs(): number;
  /** Aborts at the deadline, or when the step times out. Honouring it is up to the step. */
  readonly signal: AbortSignal;
  readonly log: Logger;
}

export interface HandlerContext extends StepContext {
  /** The step, delay or wait that the run had reached. */
  readonly step: string;
  /** The time left of the handler's own budget. */
  remainingMs(): number;
  /** Aborts when the handler's own budget is spent. */
  readonly signal: AbortSignal;
}

export interface RetryOptions {
  /** Attempts in all, the first included. Default: 3. */
  maxAttempts?: number;
  /** The pause before each further attempt, less up to half as jitter. Default: 1 second, doubling up to 5 minutes. */
  backoff?: { initial?: Duration; factor?: number; max?: Duration };
  /** For one attempt. Default: 5 minutes. At most 13 minutes. */
  timeout?: Duration;
}

/** How many must succeed. */
export type Quorum = 'all' | 'any' | number;

/**
 * What a deadline means to a paused or waiting run. `defer`: it expires when it wakes.
 * `stop-clock`: it gets the time back. `expire`: it expires all the same.
 */
export type WhileWaiting = 'defer' | 'stop-clock' | 'expire';
