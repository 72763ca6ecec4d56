import { MARK_LENGTH } from '../workflow/compile.js';
import type { Run } from './run.js';

/** A run remembers the nodes behind it as one string of their marks, which keeps its row small. */

const MARK = new RegExp(`.{${MARK_LENGTH}}`, 'g');

export const hasPassed = ({ passed }: Run, mark: string): boolean =>
  passed.match(MARK)?.includes(mark) ?? false;

export function forget(run: Run, marks: ReadonlySet<string>): void {
  run.passed = run.passed.replace(MARK, (mark) => (marks.has(mark) ? '' : mark));
}
