import { InvalidInputError } from '../core/errors.js';
import { EMPTY, fromJson, toJson } from '../core/json.js';
import { checkLimit, LIMITS } from '../core/limits.js';
import { digest, quote } from '../core/text.js';
import type { Catalog, Flow, NodeOf, Part } from '../workflow/definition.js';
import { initialState } from '../workflow/input.js';
import { warningsOf } from './dispatch.js';
import type { Goal, Seed } from './family.js';
import { isGrouped, sliceOf } from './goal.js';
import type { Run } from './run.js';
import { visibleState } from './state.js';

/** Makes a child's work from its parent's state, which stands still for as long as the fan lasts. */

/** Some items, and the index of the first. A group has this as its scope. */
export interface List {
  items: unknown[];
  first: number;
}

/** The list is selected again for each batch of children, which saves the row from holding it twice. */
export function listOf(run: Run, node: NodeOf<'each'>): List {
  const state = fromJson(visibleState(run));
  if (run.parent?.group) return state as unknown as List;
  const items = node.items(state);
  if (!Array.isArray(items))
    throw new InvalidInputError(`forEach ${quote(node.name)} must select an array, not ${quote(items)}.`);
  checkLimit(`The list of forEach ${quote(node.name)}`, items.length, LIMITS.items, 'items');
  return { items, first: 0 };
}

export const fingerprintOf = ({ items }: List): string => digest(12, items);

export function itemSeed(
  node: NodeOf<'each'>,
  { shape, need, spare }: Goal,
  { items, first }: List,
  slot: number,
): Seed {
  const [from, to] = sliceOf(shape, slot);
  const index = first + from;
  if (!isGrouped(shape))
    return partSeed(node.body, toJson(`Item ${index}`, { item: items[from] ?? null, index }));
  const scope = toJson(`The slice of items from ${index} to ${first + to - 1}`, {
    items: items.slice(from, to),
    first: index,
  });
  return { ...partSeed({ steps: node.name }, scope), group: { need: Math.min(need, to - from), spare } };
}

function partSeed({ steps, ...deadline }: Part<string>, scope: string): Seed {
  return { ...deadline, step: steps, phase: { kind: 'ready' }, state: EMPTY, scope, warnings: [] };
}

async function childSeed(flow: Flow, input: unknown): Promise<Seed> {
  const { first, withinMs, whileWaiting } = flow;
  const state = await initialState(flow, input);
  return { step: first, phase: { kind: 'new' }, state, withinMs, whileWaiting, warnings: warningsOf(flow) };
}

/** The fan's part of the workflow is gone, until a deploy brings it back. */
export class NotDeployedError extends Error {}

/** Gives the function that makes each slot's seed. Either may throw, if a selector does or a deploy has come between. */
export function seedsFor(catalog: Catalog, run: Run, goal: Goal): (slot: number) => Seed | Promise<Seed> {
  const { shape } = goal;
  const node = catalog.get(run.workflow)?.nodes.get(run.step);
  const missing = (): never => {
    throw new NotDeployedError();
  };

  if (node?.kind === 'child' && shape.kind === 'child') {
    const flow = catalog.get(shape.workflow) ?? missing();
    return () => childSeed(flow, node.input(fromJson(visibleState(run))));
  }
  if (node?.kind === 'parallel' && shape.kind === 'parallel') {
    return (slot) => {
      const name = shape.branches[slot] ?? '';
      return partSeed(node.branches.get(name) ?? missing(), visibleState(run));
    };
  }
  if (node?.kind !== 'each' || shape.kind !== 'each') return missing();
  const list = listOf(run, node);
  if (fingerprintOf(list) !== shape.fingerprint)
    throw new InvalidInputError(
      `forEach ${quote(node.name)} must select the same list each time that it is given the same state.`,
    );
  return (slot) => itemSeed(node, goal, list, slot);
}
