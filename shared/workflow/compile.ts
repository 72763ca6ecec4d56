import { InvalidInputError } from '../core/errors.js';
import { checkLimit, LIMITS } from '../core/limits.js';
import { digest, quote } from '../core/text.js';
import { defining } from './builder.js';
import type { Action, Flow, Item, Items, Node, Part, Spec } from './definition.js';

export const MARK_LENGTH = 8;

/** Where nodes are being added. */
interface Site {
  nodes: Map<string, Node>;
  home?: string;
  depth: number;
}
type Named = Item & { name: string };

/** Links a spec's items by name, since a name is what a stored run holds as its position. */
export function compile({ items, ...settings }: Spec): Flow {
  return defining(settings.name, () => {
    if (items.length === 0) throw new InvalidInputError('it has no steps. Add one.');
    const nodes = new Map<string, Node>();
    const first = link({ nodes, depth: 0 }, items, 'start', undefined);
    checkLimit('its length', nodes.size, LIMITS.steps, 'steps');
    return { ...settings, first, nodes };
  });
}

/** Adds a chain of items that leads on to `exit`, and returns the name of its first node. */
function link(site: Site, items: Items, anchor: string, exit: string | undefined): string {
  const first = withNames(items, anchor).reduceRight((next, item) => add(site, item, next), exit);
  return first ?? anchor;
}

/** Adds one item with all that is inside it, and returns the name of the node by which it is entered. */
function add(site: Site, item: Named, next: string | undefined): string {
  const { name } = item;
  const { nodes, home } = site;
  checkLimit(`step ${quote(name)}`, site.depth, LIMITS.blockDepth, 'blocks deep');
  const before = nodes.size;
  const action = linkInside({ ...site, depth: site.depth + 1 }, item, next);
  if (nodes.has(name)) {
    throw new InvalidInputError(`two steps are named ${quote(name)}. Runs find their place by name.`);
  }
  const inner = new Set(nodes.size > before ? [...nodes.values()].slice(before).map(({ mark }) => mark) : []);
  nodes.set(name, { ...action, name, mark: digest(MARK_LENGTH, name), next, home, inner });
  // A loop's own node is its test, which comes after its body.
  return action.kind === 'loop' ? action.body : name;
}

function linkInside(site: Site, item: Named, next: string | undefined): Action<string> {
  const { name } = item;
  const part = (anchor: string, { steps, ...rest }: Part<Items>): Part<string> => ({
    ...rest,
    steps: link({ ...site, home: name }, steps, anchor, undefined),
  });
  switch (item.kind) {
    case 'branch':
      return {
        ...item,
        then: link(site, item.then, `${name}:then`, next),
        otherwise: item.otherwise && link(site, item.otherwise, `${name}:otherwise`, next),
      };
    case 'loop':
      return { ...item, body: link(site, item.body, `${name}:body`, name) };
    case 'parallel':
      return {
        ...item,
        branches: new Map([...item.branches].map(([key, branch]) => [key, part(`${name}:${key}`, branch)])),
      };
    case 'each':
      return { ...item, body: part(`${name}:item`, item.body) };
    default:
      return item;
  }
}

/** Names each unnamed wait after the last named item, so that edits elsewhere don't rename it. */
function withNames(items: Items, anchor: string): Named[] {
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
