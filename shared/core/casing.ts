import { isRecord, type State } from './json.js';

export const snakeCase = (key: string): string => key.replace(/[A-Z]/g, (upper) => `_${upper.toLowerCase()}`);
export const camelCase = (key: string): string =>
  key.replace(/_([a-z])/g, (_, lower: string) => lower.toUpperCase());

/** Renames keys at every depth and drops undefined values. Not for users' data, whose keys are their own. */
export function renameKeys(record: object, rename: (key: string) => string): State {
  const visit = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(visit) : isRecord(value) ? renameKeys(value, rename) : value;
  const renamed: State = {};
  for (const [key, value] of Object.entries(record)) {
    if (value !== undefined) renamed[rename(key)] = visit(value);
  }
  return renamed;
}
