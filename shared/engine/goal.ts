import { fromJson, toJson, type JsonText } from '../core/json.js';
import { LIMITS } from '../core/limits.js';
import type { Fan, Goal, Shape } from './family.js';

/**
 * The arithmetic of a fan's results. A row has at most 100 children, so a longer list is cut into 100
 * slices, and a group works through each, one item at a time. A group's result is `{ results: […] }`.
 */

export const isGrouped = (shape: Shape): boolean => shape.kind === 'each' && shape.count > LIMITS.children;

/** How many children a fan has, counting each item and no group. */
export function countOf(shape: Shape): number {
  if (shape.kind === 'each') return shape.count;
  return shape.kind === 'parallel' ? shape.branches.length : 1;
}

/** The first item of a slot, and the first after it. */
export function sliceOf(shape: Shape, slot: number): [number, number] {
  const perSlot = Math.max(1, countOf(shape) / LIMITS.children);
  return [Math.round(slot * perSlot), Math.round((slot + 1) * perSlot)];
}

export function sizeOf({ shape }: Goal, slot: number): number {
  const [from, to] = sliceOf(shape, slot);
  return to - from;
}

export const winsIn = (goal: Goal, slot: number): number =>
  resultsIn(goal, slot).filter((result) => result !== null).length;

export const isWon = ({ wins, need }: Goal): boolean => wins >= need;

export function isLost({ goal }: Fan): boolean {
  return goal !== undefined && !isWon(goal) && goal.losses > goal.spare;
}

/** Whether the fan's run can go on, or fail. Those it has dismissed are told first. */
export function isDecided(fan: Fan): boolean {
  const { goal, live, pending } = fan;
  return isLost(fan) || (goal !== undefined && live.length === 0 && (isWon(goal) || pending.length === 0));
}

function resultsIn(goal: Goal, slot: number): unknown[] {
  const result = goal.results[slot];
  if (!result) return Array.from({ length: sizeOf(goal, slot) }, () => null);
  return isGrouped(goal.shape) ? (fromJson(result).results as unknown[]) : [fromJson(result)];
}

/** An object that holds the fan's results under one key. */
export function gather(goal: Goal, key: string): JsonText {
  const { shape } = goal;
  const all = goal.results.flatMap((_, slot) => resultsIn(goal, slot));
  const named =
    shape.kind === 'parallel' && Object.fromEntries(shape.branches.map((name, slot) => [name, all[slot]]));
  return toJson('The list of results', { [key]: named || (shape.kind === 'each' ? all : all[0]) });
}
