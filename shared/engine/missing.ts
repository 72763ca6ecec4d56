import { quote } from '../core/text.js';
import type { Node } from '../workflow/definition.js';
import { expiresAt } from './deadline.js';
import { fail } from './endings.js';
import type { Run } from './run.js';
import type { Turn } from './turn.js';

/** A deploy has taken away what a run needs, and the next may bring it back. The run fails, or waits for that. */

/** An undo is for good, so a deploy must not set one off. A child can't tell whether its failure would. */
const mustNotFail = (run: Run): boolean => run.undo.length > 0 || run.parent !== undefined;

export function missWorkflow(turn: Turn): void {
  const { run } = turn;
  if (mustNotFail(run) || expiresAt(run) !== undefined) turn.declined = 'workflow_missing';
  else
    fail(turn, 'workflow_missing', `Workflow ${quote(run.workflow)} is not deployed. Deploy it, then retry.`);
}

export function missStep(turn: Turn, moved: Node | undefined): void {
  const { run } = turn;
  if (mustNotFail(run)) turn.declined = 'workflow_missing';
  else {
    fail(
      turn,
      'step_missing',
      `Workflow ${quote(run.workflow)} has no step ${quote(run.step)} ${moved ? 'in that place ' : ''}any more. Deploy it again, then retry.`,
    );
  }
}
