import { merge, type JsonText } from '../core/json.js';
import { checkLimit, LIMITS } from '../core/limits.js';
import { bytes } from '../core/text.js';
import type { Run } from './run.js';

/** The state that the run's own steps and selectors get. */
export const visibleState = ({ parent, state }: Run): JsonText =>
  parent?.scope ? merge(parent.scope, state) : state;

/** Merges a patch into the state and makes the changes that go with it, or throws and does neither. */
export function patchState(run: Run, patch: JsonText, changes: Partial<Run> = {}): void {
  const patched = { ...changes, state: merge(run.state, patch) };
  checkSize({ ...run, ...patched });
  Object.assign(run, patched);
}

/** All of a row's data counts toward the limit: results on their way in, and what is kept for undoing. */
export function checkSize({ state, phase, fan, parent, undo }: Run, extra: JsonText = ''): void {
  const results = [...('join' in phase ? phase.join.results : []), ...(fan?.goal?.results ?? [])];
  const texts = [state, extra, parent?.scope, ...results, ...undo.map((entry) => JSON.stringify(entry))];
  const size = texts.reduce((sum, text) => sum + bytes(text ?? ''), 0);
  checkLimit('The state', size, LIMITS.stateBytes, 'bytes');
}
