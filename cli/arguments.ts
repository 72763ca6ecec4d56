import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { InvalidArgumentError } from 'commander';
import parse from 'parse-duration';
import { readDeadline, type Deadline } from '../shared/core/deadline-spec.js';
import { InvalidInputError } from '../shared/core/errors.js';
import { isRecord } from '../shared/core/json.js';
import { messageOf } from '../shared/core/text.js';
import { SECOND, type Duration } from '../shared/core/time.js';
import { readJson } from '../shared/messages/json-text.js';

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

/** A duration such as `2h`, or an instant. */
export function deadline(text: string): Deadline {
  if (!/^\s*\d{4}-/.test(text)) return duration(text);
  try {
    readDeadline('The instant', text);
    return text;
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

/** JSON as it stands, from `@FILE`, or from standard input for `-`. */
export async function jsonArgument(flag: string, value: string | undefined): Promise<object | undefined> {
  if (value === undefined) return undefined;
  const source =
    value === '-'
      ? await buffer(process.stdin)
      : value.startsWith('@')
        ? await readFile(value.slice(1))
        : undefined;
  const parsed = readJson(flag, source ? decode(flag, source) : value);
  if (parsed === null || isRecord(parsed)) return parsed ?? undefined;
  throw new InvalidInputError(`${flag} must be a JSON object, such as {"name": "value"}.`);
}

function decode(flag: string, source: Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(source);
  } catch {
    throw new InvalidInputError(`${flag} is not UTF-8 text. Save it as UTF-8.`);
  }
}
