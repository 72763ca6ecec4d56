import { toJson } from '../core/json.js';
import { LIMITS } from '../core/limits.js';
import type { NodeOf } from '../workflow/definition.js';
import { complete, fail } from './endings.js';
import type { Goal, Shape } from './family.js';
import { openFan } from './fan.js';
import { countOf, gather, isLost } from './goal.js';
import { nextSeq, record } from './history.js';
import { range, successesNeeded } from './join.js';
import type { PhaseOf } from './run.js';
import { fingerprintOf, itemSeed, listOf, type List } from './seeds.js';
import { patchState } from './state.js';
import type { Turn } from './turn.js';
import { endWait } from './waits.js';

/** How a node of a workflow opens a fan, and takes its results. */

type FanNode = NodeOf<'child' | 'parallel' | 'each'>;

const NO_LIST: List = { items: [], first: 0 };

export function startChildren(turn: Turn, node: FanNode): void {
  const { run, now } = turn;
  const list = node.kind === 'each' ? listOf(run, node) : NO_LIST;
  const shape = shapeOf(node, list);
  const count = countOf(shape);
  const quorum = node.kind === 'each' && !run.parent?.group ? node.quorum : 'all';
  const need = successesNeeded(node.name, quorum, count);
  const slots = range(Math.min(count, LIMITS.children));
  const goal: Goal = {
    ...(run.parent?.group ?? { need, spare: count - need }),
    shape,
    wins: 0,
    losses: 0,
    results: slots.map(() => null),
    failed: [],
  };
  // Everything is checked before any child starts.
  if (node.kind === 'each') for (const slot of slots) itemSeed(node, goal, list, slot);

  const concurrency = node.kind !== 'each' ? count : run.parent?.group ? 1 : node.concurrency;
  openFan(run, { id: nextSeq(run), step: node.name, concurrency }, slots, goal);
  run.phase = { kind: 'children', since: now };
  record(turn, 'children_started', { step: node.name, count });
}

export function endChildren(turn: Turn, phase: PhaseOf<'children'>): void {
  const { run } = turn;
  const goal = run.fan?.goal;
  if (!run.fan || !goal) return;
  if (isLost(run.fan)) return fail(turn, 'child_failed', goal.cause);
  // A group answers from its fan, and keeps that in case its failed items are retried.
  if (run.parent?.group) return complete(turn);
  patchState(run, gather(goal, run.step), { fan: undefined });
  endWait(turn, phase);
}

function shapeOf(node: FanNode, list: List): Shape {
  if (node.kind === 'child') return { kind: 'child', workflow: node.workflow };
  if (node.kind === 'parallel') return { kind: 'parallel', branches: [...node.branches.keys()] };
  list.items.forEach((item, index) => toJson(`Item ${index}`, { item }));
  return { kind: 'each', count: list.items.length, fingerprint: fingerprintOf(list) };
}
