import { InvalidArgumentError } from 'commander';
import parse from 'parse-duration';
import { SECOND, type Duration } from '../shared/core/time.js';

/** Parsers for flags and arguments. Commander puts the flag and its value in front of their errors. */

// The library skips what it doesn't know and reads a bare number as milliseconds, so the shape is checked first.
const DURATION =
  /^(\s*\d+(\.\d+)?\s*(ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?))+\s*$/i;

export function milliseconds(text: string): number {
  const ms = DURATION.test(text) ? parse(text) : null;
  if (!ms) throw new InvalidArgumentError('Give a duration with its unit, such as 90s, 2h or 1d12h.');
  return ms;
}

export const duration = (text: string): Duration => ({ seconds: milliseconds(text) / SECOND });

export function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number, 1 or more.');
  return Number(text);
}
