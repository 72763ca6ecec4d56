import { InvalidInputError } from '../core/errors.js';
import type { Items, Part, Spec } from './definition.js';

/** Every block is built with the workflow's own builder. These refuse what makes no sense inside one. */

/** The steps of a branch or a loop, which run in their workflow's row. */
export function inlineSteps(what: string, spec: Spec): Items {
  if (spec.withinMs !== undefined)
    throw new InvalidInputError(`${what} can't have a deadline of its own. Set it on the workflow.`);
  return withoutHandlers(what, spec).items;
}

export function partOf(what: string, spec: Spec): Part<Items> {
  const { items, withinMs, whileWaiting } = withoutHandlers(what, spec);
  if (waitsForSignal(items)) {
    throw new InvalidInputError(
      `${what} can't wait for a signal, since signals go to the run. Wait after it: early signals are kept.`,
    );
  }
  return { steps: items, withinMs, whileWaiting };
}

function withoutHandlers(what: string, spec: Spec): Spec {
  if (spec.onDeadline ?? spec.onCancel ?? spec.warnings)
    throw new InvalidInputError(`${what} can't have a handler or a warning. Set it on the workflow.`);
  return spec;
}

function waitsForSignal(items: Items = []): boolean {
  return items.some((item) => {
    if (item.kind === 'branch') return waitsForSignal(item.then) || waitsForSignal(item.otherwise);
    return item.kind === 'loop' ? waitsForSignal(item.body) : item.kind === 'signal';
  });
}
