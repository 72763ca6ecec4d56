import { publicPart } from '../core/json.js';
import { isFinished } from '../core/status.js';
import { quote } from '../core/text.js';
import { earliest, type EpochMs } from '../core/time.js';
import { pause, resume, retry } from './commands.js';
import { deadlineOf, expire } from './deadline.js';
import { blankRun } from './dispatch.js';
import { cancel, fail } from './endings.js';
import type { Answer, DirectiveEvent } from './events.js';
import { childId, isGoing, ownerOf, wantsAnswer, type Fan, type Parent, type Seed } from './family.js';
import { hasBusyChildren } from './fan.js';
import { gather } from './goal.js';
import { record } from './history.js';
import { oweAnew } from './owed.js';
import type { Run } from './run.js';
import type { Turn } from './turn.js';
import { mustUndo } from './undo.js';
import { resetWarnings } from './warnings.js';

/** A child's side of a fan: it follows each directive once, and answers when it has come to rest. */

/**
 * A child before its first write. It takes no definition to make, so anyone can stop a child that
 * doesn't exist yet, and a slow attempt to start it then finds the place taken.
 */
export function unbornChild(parent: Run, { id: fan, step, goal }: Fan, slot: number, now: EpochMs): Run {
  const workflow = goal?.shape.kind === 'child' ? goal.shape.workflow : undefined;
  return {
    ...blankRun(childId(parent, fan, slot), workflow ?? parent.workflow, step, now),
    phase: { kind: 'unborn' },
    parent: {
      id: parent.id,
      step,
      fan,
      slot,
      directive: { seq: 0, order: 'run', round: 0 },
      owner: workflow === undefined ? ownerOf(parent) : undefined,
    },
  };
}

export function follow(turn: Turn, { directive, seed }: DirectiveEvent): void {
  const { run } = turn;
  const { parent } = run;
  if (!parent || directive.seq <= parent.directive.seq) return;
  const before = parent.directive;
  if (isGoing(directive.order) && directive.round > before.round && canRevive(run))
    retry(turn, directive.extendTo);
  const deadlineAt = recordedDeadline(run);
  parent.directive = directive;
  if (isFinished(run)) return;
  if (!isGoing(directive.order)) return stop(turn, parent);

  if (run.phase.kind === 'unborn') {
    if (!seed || 'failure' in seed)
      return fail(turn, 'step_failed', seed?.failure ?? 'It was never started.');
    sow(turn, parent, seed);
  } else if (recordedDeadline(run) !== deadlineAt) {
    resetWarnings(run);
    record(turn, 'workflow_deadline_extended', { deadlineAt: recordedDeadline(run) });
  }

  if (directive.order === 'hold' && run.status !== 'paused') pause(turn);
  if (directive.order === 'run' && before.order === 'hold' && run.status === 'paused') resume(turn);
}

/** A parent's clock that stops has not moved the deadline yet. That happens when it starts again. */
const recordedDeadline = (run: Run): EpochMs | undefined =>
  earliest(deadlineOf(run), run.parent?.directive.stopped?.deadlineAt);

function canRevive({ status, undone, parent, fan }: Run): boolean {
  const hasFailedItems = status === 'completed' && parent?.group && fan?.goal?.failed.length;
  return !undone && (status === 'failed' || Boolean(hasFailedItems));
}

function sow(turn: Turn, parent: Parent, { withinMs, scope, group, ...work }: Seed): void {
  const { run, now } = turn;
  Object.assign(run, work, { deadlineAt: withinMs && now + withinMs });
  Object.assign(parent, { scope, group });
  record(turn, 'workflow_started', { deadlineAt: recordedDeadline(run) });
}

function stop(turn: Turn, { id, directive }: Parent): void {
  if (directive.order === 'expire') expire(turn, directive.deadlineAt ?? turn.now);
  else if (directive.order === 'fail') fail(turn, 'parent_failed', `Its parent, ${quote(id)}, failed.`);
  else cancel(turn);
}

/** A child is at rest once it has finished, and neither it nor any child of its own has work left. */
function isAtRest(run: Run): boolean {
  return isFinished(run) && !run.lease && !hasBusyChildren(run) && !(mustUndo(run) && run.undo.length > 0);
}

export function answerParent(turn: Turn): void {
  const { run } = turn;
  const { parent } = run;
  if (!parent || parent.answered === parent.directive.seq) return;
  if (!wantsAnswer(parent.directive.order) || !isAtRest(run)) return;
  parent.answered = parent.directive.seq;
  oweAnew(turn, 'answer');
}

/** Nothing, if a retry has revived the child since the answer was owed. */
export function answerOf(run: Run): Answer | undefined {
  const { parent, undone } = run;
  if (!parent || !isAtRest(run)) return undefined;
  const answer = { type: 'answer', fan: parent.fan, slot: parent.slot, seq: parent.directive.seq } as const;
  if (run.status !== 'completed' || undone) return { ...answer, failure: failureOf(run), undone };

  const goal = parent.group && run.fan?.goal;
  const outcome = goal
    ? { result: gather(goal, 'results'), failure: goal.cause }
    : { result: publicPart(run.state) };
  return { ...answer, ...outcome, undoable: run.undo.length > 0 };
}

function failureOf({ id, status, step, error, parent }: Run): string {
  // A group only passes on what happened to an item.
  if (parent?.group && error?.code === 'child_failed') return error.message;
  if (!error) return `Child ${quote(id)} was ${status === 'cancelled' ? status : 'undone'}.`;
  return `Child ${quote(id)} failed at ${quote(step)}: ${error.message}`;
}
