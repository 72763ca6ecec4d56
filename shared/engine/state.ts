import { merge, type JsonText } from '../core/json.js';
import { checkLimit, LIMITS } from '../core/limits.js';
import { bytes } from '../core/text.js';
import type { Run } from './run.js';

/** Merges a patch into the state, or throws and leaves the state as it was. */
export function patchState(run: Run, patch: JsonText): void {
  const state = merge(run.state, patch);
  checkSize({ ...run, state });
  run.state = state;
}

/** Results that are on their way into the state count toward its limit. */
export function checkSize({ state, phase }: Run, extra: JsonText = ''): void {
  const texts = [state, extra, ...('join' in phase ? phase.join.results : [])];
  const size = texts.reduce((sum, text) => sum + bytes(text ?? ''), 0);
  checkLimit('The state', size, LIMITS.stateBytes, 'bytes');
}
