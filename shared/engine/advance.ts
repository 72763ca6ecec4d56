import { InvalidInputError } from '../core/errors.js';
import { fromJson } from '../core/json.js';
import { LIMITS } from '../core/limits.js';
import { isFinished } from '../core/status.js';
import { quote } from '../core/text.js';
import type { EpochMs } from '../core/time.js';
import type { Flow, Node, Selector } from '../workflow/definition.js';
import { DEFAULT_POLICY } from '../workflow/options.js';
import { endChildren, startChildren } from './children.js';
import { isPastDeadline } from './deadline.js';
import { complete, fail, orFail } from './endings.js';
import { isHomeTo } from './family.js';
import { isDecided } from './goal.js';
import { isBacklogged, record } from './history.js';
import { repeat } from './loops.js';
import { hasPassed } from './marks.js';
import { missStep, missWorkflow } from './missing.js';
import { isCleanUp } from './owed.js';
import type { Owed, Run } from './run.js';
import { takeBufferedSignal } from './signals.js';
import { visibleState } from './state.js';
import { startAttempt } from './steps.js';
import type { Turn } from './turn.js';
import { awaitWorkflows } from './waiters.js';
import { beginWait, endWait, timeOut, timeoutFor } from './waits.js';

/** Walks a run through its workflow. This is the only part of the engine that reads the definition. */

/** When the run can next move through its workflow, if time is all that it needs. */
export function movesAt(run: Run, now: EpochMs): EpochMs | undefined {
  if (isFinished(run) || run.status === 'paused' || run.lease || isBacklogged(run)) return undefined;
  if (run.status === 'running' && isPastDeadline(run, now)) return undefined;
  if (run.owed.some((owed) => holdsUpSteps(owed, now))) return undefined;

  const { phase } = run;
  switch (phase.kind) {
    case 'new':
    case 'ready':
    case 'done':
    case 'failing':
      return now;
    case 'unborn':
      return undefined;
    case 'children':
      return run.fan && isDecided(run.fan) ? now : undefined;
    case 'delay':
    case 'backoff':
      return phase.until;
    case 'signal':
    case 'workflows':
      return phase.timeoutAt;
  }
}

/** A warning's handler that may have killed its process is repeated between steps, where it can't use up their attempts. */
function holdsUpSteps(owed: Owed, now: EpochMs): boolean {
  if (owed.kind !== 'handler') return false;
  return isCleanUp(owed) || owed.attempts > 1 || (owed.attempts === 1 && owed.at <= now);
}

/** Makes one move, if one is due, and says whether it did. */
export function advance(turn: Turn): boolean {
  const { run, now, host } = turn;
  if (!host.catalog || (movesAt(run, now) ?? Infinity) > now) return false;
  const { status, step, phase } = run;

  const flow = host.catalog.get(run.workflow);
  if (!flow) missWorkflow(turn);
  else if (run.version >= LIMITS.transitions) {
    fail(
      turn,
      'limit_exceeded',
      `The run has made ${run.version} transitions; the limit is ${LIMITS.transitions}.`,
    );
  } else orFail(turn, () => move(turn, flow));

  return run.status !== status || run.step !== step || run.phase !== phase;
}

function move(turn: Turn, flow: Flow): void {
  const { run } = turn;
  const { phase } = run;
  // A client may know another version of the workflow, so the deployed one says where a run begins.
  if (phase.kind === 'new') return goTo(turn, flow.first);

  const node = flow.nodes.get(run.step);
  if (!node || !isHomeTo(run, node)) return missStep(turn, node);
  switch (phase.kind) {
    case 'ready':
      return hasPassed(run, node.mark) ? goTo(turn, node.next) : enter(turn, node);
    case 'backoff':
      run.phase = { kind: 'ready' };
      return;
    case 'delay':
      return endWait(turn, phase);
    case 'signal':
    case 'workflows':
      return timeOut(turn, phase, node);
    case 'children':
      return endChildren(turn, phase);
    case 'failing':
      run.phase = { kind: 'ready' };
      return fail(turn, phase.code, phase.message);
    case 'done':
      return pass(turn, node, node.next);
    default:
  }
}

function enter(turn: Turn, node: Node): void {
  const { run, now } = turn;
  if (run.timedOut && 'onTimeout' in node && node.onTimeout) {
    return startAttempt(turn, { step: node.name, run: node.onTimeout, policy: DEFAULT_POLICY });
  }
  switch (node.kind) {
    case 'step':
      return startAttempt(turn, {
        step: node.name,
        run: node.run,
        policy: node.policy,
        compensation: node.compensation,
      });
    case 'delay':
      run.phase = { kind: 'delay', since: now, until: now + node.ms };
      return record(turn, 'delay_started', { step: node.name });
    case 'signal':
      run.phase = { kind: 'signal', since: now, timeoutAt: timeoutFor(turn, node), signal: node.signal };
      if (run.signals.some(({ name }) => name === node.signal)) return takeBufferedSignal(turn);
      return beginWait(turn);
    case 'workflows':
      return awaitWorkflows(turn, node);
    case 'branch': {
      const isTaken = holds(run, node.when);
      record(turn, isTaken ? 'branch_taken' : 'branch_skipped', { step: node.name });
      return pass(turn, node, isTaken ? node.then : (node.otherwise ?? node.next));
    }
    case 'loop':
      if (!holds(run, node.until)) return repeat(turn, node) ? goTo(turn, node.body) : undefined;
      run.loops = run.loops.filter(({ step }) => step !== node.name);
      return pass(turn, node, node.next);
    default:
      return startChildren(turn, node);
  }
}

function holds(run: Run, condition: Selector): boolean {
  const verdict = condition(fromJson(visibleState(run)));
  if (!(verdict instanceof Promise)) return Boolean(verdict);
  // Any promise would count as true. Its rejection must not take the process down either.
  verdict.catch(() => undefined);
  throw new InvalidInputError(`The condition of ${quote(run.step)} can't be async. Do that work in a step.`);
}

function pass(turn: Turn, { mark }: Node, to: string | undefined): void {
  turn.run.passed += mark;
  goTo(turn, to);
}

function goTo(turn: Turn, step: string | undefined): void {
  if (step === undefined) return complete(turn);
  Object.assign(turn.run, { step, phase: { kind: 'ready' }, attempts: 0, timedOut: undefined });
}
