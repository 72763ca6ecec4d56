import { RunStatusError } from '../core/errors.js';
import { checkLimit, LIMITS } from '../core/limits.js';
import { isFinished } from '../core/status.js';
import { bytes, digest } from '../core/text.js';
import { checkBacklog, objectionTo } from './commands.js';
import { orFail } from './endings.js';
import type { SignalEvent } from './events.js';
import { record } from './history.js';
import { patchState } from './state.js';
import type { Turn } from './turn.js';
import { endWait } from './waits.js';

export function receiveSignal(turn: Turn, { id, name, payload }: SignalEvent): void {
  const { run } = turn;
  const fingerprint = digest(12, id);
  if (run.seenSignals.includes(fingerprint)) return;
  const objection = objectionTo(run, 'signal');
  if (objection ?? isFinished(run)) throw new RunStatusError(run.id, run.status, 'signal', objection);
  checkBacklog(run);

  run.seenSignals.push(fingerprint);
  checkLimit("This run's total", run.seenSignals.length, LIMITS.signalsPerRun, 'signals');
  record(turn, 'signal_received', { signal: name });

  if (run.status === 'waiting_for_signal' && run.phase.kind === 'signal' && run.phase.signal === name) {
    patchState(run, payload);
    return endWait(turn, run.phase);
  }
  run.signals.push({ name, payload });
  const size = run.signals.reduce((sum, signal) => sum + bytes(signal.name) + bytes(signal.payload), 0);
  checkLimit('The buffer of early signals', run.signals.length, LIMITS.bufferedSignals, 'signals');
  checkLimit('The buffer of early signals', size, LIMITS.bufferedSignalBytes, 'bytes');
}

/** Ends a wait with the oldest signal that came before it. */
export function takeBufferedSignal(turn: Turn): void {
  const { run } = turn;
  const { phase } = run;
  if (phase.kind !== 'signal') return;
  const signal = run.signals.find(({ name }) => name === phase.signal);
  if (!signal) return;
  orFail(turn, () => {
    patchState(run, signal.payload);
    run.signals = run.signals.filter((other) => other !== signal);
    endWait(turn, phase);
  });
}
