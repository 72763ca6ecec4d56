import pMap from 'p-map';
import { messageOf } from '../core/text.js';
import { answerOf, unbornChild } from '../engine/child.js';
import type { DirectiveEvent, Event } from '../engine/events.js';
import { childId, isGoing, type Goal } from '../engine/family.js';
import type { Run } from '../engine/run.js';
import { NotDeployedError, seedsFor } from '../engine/seeds.js';
import type { Catalog } from '../workflow/definition.js';
import type { Change } from './commit.js';
import type { Ports } from './ports.js';
import { NEIGHBOURS_AT_ONCE, unlessDeleted } from './waiter-effects.js';

/** The two promises across rows that a fan makes. Both are safe to repeat. */

interface Messenger {
  ports: Ports;
  tell: (change: Change) => Promise<unknown>;
  /** A client has none, so it reaches the children that exist, and stops those that don't yet. */
  loadCatalog?: () => Promise<Catalog>;
}

/** Takes the run's directive to the children in some slots, making each child if need be. */
export async function direct(
  { ports, tell, loadCatalog }: Messenger,
  run: Run,
  slots = run.fan?.untold ?? [],
): Promise<Event[]> {
  const { fan } = run;
  if (!fan) return [];
  const { directive, goal } = fan;
  const seedOf = goal && loadCatalog && seeder(loadCatalog, run, goal);

  const directOne = async (slot: number): Promise<void> => {
    const id = childId(run, fan.id, slot);
    const known = (await ports.store.read(id)) ?? unbornChild(run, fan, slot, ports.clock.now());
    const needsSeed = known.phase.kind === 'unborn' && isGoing(directive.order);
    if (known.version === 0 && directive.order === 'release') return;
    if (needsSeed && !seedOf) return;
    const seed = needsSeed ? await seedOf?.(slot) : undefined;
    await tell({ id, known, events: [{ type: 'directive', directive, seed }] });
  };
  await pMap(slots, directOne, NEIGHBOURS_AT_ONCE);
  return [{ type: 'directed', seq: directive.seq, slots }];
}

/** A seed that can't be made fails its child. A fault that a deploy can mend only postpones it. */
function seeder(
  loadCatalog: () => Promise<Catalog>,
  run: Run,
  goal: Goal,
): (slot: number) => Promise<DirectiveEvent['seed']> {
  let seedOf: ReturnType<typeof seedsFor> | undefined;
  return async (slot) => {
    const catalog = await loadCatalog();
    try {
      seedOf ??= seedsFor(catalog, run, goal);
      return await seedOf(slot);
    } catch (error) {
      if (error instanceof NotDeployedError) throw error;
      return { failure: messageOf(error) };
    }
  };
}

export async function answer({ tell }: Messenger, run: Run): Promise<void> {
  const event = answerOf(run);
  if (event && run.parent) await tell({ id: run.parent.id, events: [event] }).catch(unlessDeleted);
}
