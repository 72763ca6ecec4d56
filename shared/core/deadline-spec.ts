import * as z from 'zod/mini';
import { InvalidInputError } from './errors.js';
import { quote } from './text.js';
import { DAY, durationMs, type Duration, type EpochMs } from './time.js';

/** A duration, or an instant as a `Date` or as ISO 8601 text with an offset. */
export type Deadline = Duration | Date | string;

export type DeadlineSpec = { afterMs: number } | { at: EpochMs };

export function readDeadline(what: string, deadline: unknown): DeadlineSpec {
  if (typeof deadline === 'string') return { at: checkRange(what, parseInstant(what, deadline), deadline) };
  if (deadline instanceof Date) return { at: checkRange(what, deadline.getTime(), deadline) };
  return { afterMs: durationMs(what, deadline) };
}

export function resolveDeadline(spec: DeadlineSpec, from: EpochMs): EpochMs {
  return 'at' in spec
    ? spec.at
    : checkRange('The deadline', from + spec.afterMs, new Date(from + spec.afterMs));
}

const withOffset = z.iso.datetime({ offset: true });
const withoutOffset = z.union([z.iso.datetime({ local: true }), z.iso.date()]);

function parseInstant(what: string, written: string): EpochMs {
  // Python and SQL write a space for the T, `date +%z` leaves out the colon, and people leave out the seconds.
  const text = written
    .trim()
    .toUpperCase()
    .replace(
      /^(\S{10})[ T](\d\d:\d\d)(:\d\d)?/,
      (_, date: string, time: string, seconds: string | undefined) => `${date}T${time}${seconds ?? ':00'}`,
    )
    .replace(
      /(?<=T.*) ?([+-]\d\d):?(\d\d)?$/,
      (_, hours: string, minutes: string | undefined) => `${hours}:${minutes ?? '00'}`,
    );
  if (withOffset.safeParse(text).success) return Date.parse(text);
  if (/^\d{4}-\d\d-\d\d/.test(text) && !z.iso.date().safeParse(text.slice(0, 10)).success)
    throw new InvalidInputError(`${what} ${quote(written)} is on a date that doesn't exist.`);
  throw new InvalidInputError(
    withoutOffset.safeParse(text).success
      ? `${what} ${quote(written)} has no offset, so it could be in any time zone. Give a time that ends in Z or in an offset such as +01:00.`
      : `${what} ${quote(written)} is not an instant such as "2027-01-31T17:00:00Z", nor a duration such as {"hours": 2}.`,
  );
}

export const LATEST: EpochMs = Date.UTC(9999, 11, 31) + DAY;

function checkRange(what: string, at: EpochMs, given: unknown): EpochMs {
  if (at >= 0 && at <= LATEST) return at;
  throw new InvalidInputError(`${what} must be a valid date from 1970 to 9999, not ${quote(given)}.`);
}
