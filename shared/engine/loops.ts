import { quote } from '../core/text.js';
import type { NodeOf } from '../workflow/definition.js';
import { fail } from './endings.js';
import { record } from './history.js';
import { forget } from './marks.js';
import type { Run } from './run.js';
import type { Turn } from './turn.js';

/** Ends an iteration whose condition did not hold, and says whether the loop may come round again. */
export function repeat(turn: Turn, node: NodeOf<'loop'>): boolean {
  const { run } = turn;
  const { name: step, maxIterations } = node;
  const { count = 0, excused = 0 } = run.loops.find((loop) => loop.step === step) ?? {};
  const others = run.loops.filter((loop) => loop.step !== step);

  if (count + 1 - excused >= maxIterations) {
    // Only a retry can bring it back, and that gives it as many iterations again.
    run.loops = [...others, { step, count, excused: count + 1 }];
    fail(
      turn,
      'loop_exhausted',
      `The condition of loop ${quote(step)} did not hold after ${maxIterations} iterations.`,
    );
    return false;
  }
  run.loops = [...others, { step, count: count + 1, excused: excused || undefined }];
  forget(run, node.inner);
  record(turn, 'loop_repeated', { step, count: count + 1 });
  return true;
}

/** Tells one pass through a step from the next. A loop is listed only after its first iteration. */
export const iterationOf = ({ loops }: Run): unknown[] => loops.map(({ step, count }) => [step, count]);
