import { LimitExceededError } from './errors.js';

/** Sized so that a run at every limit at once still fits DynamoDB's 400 KB item, with room to expire. */
export const LIMITS = {
  stateBytes: 256 * 1024,
  nesting: 64,
  nameBytes: 128,
  errorBytes: 1024,
  steps: 500,
  blockDepth: 10,
  attempts: 100,
  warnings: 10,
  bufferedSignals: 100,
  bufferedSignalBytes: 48 * 1024,
  signalsPerRun: 1000,
  waiters: 100,
  awaitedRuns: 100,
  iterations: 10_000,
  children: 100,
  items: 10_000,
  transitions: 25_000,
  unfiledHistoryBytes: 10 * 1024,
} as const;

export function checkLimit(what: string, size: number, limit: number, unit: string): void {
  if (size > limit)
    throw new LimitExceededError(`${what} is ${size} ${unit}; the limit is ${limit} ${unit}.`);
}
