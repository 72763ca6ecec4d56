import { InvalidInputError } from '../core/errors.js';
import { checkLimit, LIMITS } from '../core/limits.js';
import { digest, quote } from '../core/text.js';
import { defining } from './builder.js';
import type { Flow, Item, Node, Spec } from './definition.js';

export const MARK_LENGTH = 8;

/** Links a spec's items by name, since a name is what a stored run holds as its position. */
export function compile({ items, ...settings }: Spec): Flow {
  return defining(settings.name, () => {
    const nodes = new Map<string, Node>();
    const first = link(nodes, items, 'start', undefined);
    checkLimit('its length', nodes.size, LIMITS.steps, 'steps');
    return { ...settings, first, nodes };
  });
}

/** Adds a chain of items that leads on to `exit`, and returns the name of its first node. */
function link(
  nodes: Map<string, Node>,
  items: readonly Item[],
  anchor: string,
  exit: string | undefined,
): string {
  const named = withNames(items, anchor);
  const [first] = named;
  if (!first)
    throw new InvalidInputError(`${anchor === 'start' ? 'it' : quote(anchor)} has no steps. Add one.`);

  named.forEach((item, index) => {
    if (nodes.has(item.name)) {
      throw new InvalidInputError(`two steps are named ${quote(item.name)}. Runs find their place by name.`);
    }
    nodes.set(item.name, {
      ...item,
      mark: digest(MARK_LENGTH, item.name),
      next: named[index + 1]?.name ?? exit,
    });
  });
  return first.name;
}

/** Names each unnamed wait after the last named item, so that edits elsewhere don't rename it. */
function withNames(items: readonly Item[], anchor: string): (Item & { name: string })[] {
  const uses = new Map<string, number>();
  return items.map((item) => {
    if (item.name !== undefined) {
      anchor = item.name;
      return { ...item, name: item.name };
    }
    const stem = `${anchor}:${item.kind === 'signal' ? item.signal : item.kind}`;
    const use = (uses.get(stem) ?? 0) + 1;
    uses.set(stem, use);
    return { ...item, name: use === 1 ? stem : `${stem}:${use}` };
  });
}
