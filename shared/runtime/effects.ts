import { causeOf } from '../core/text.js';
import type { Event } from '../engine/events.js';
import type { Owed, Run } from '../engine/run.js';
import { NotDeployedError } from '../engine/seeds.js';
import type { Catalog } from '../workflow/definition.js';
import type { Change, Context } from './commit.js';
import { answer, direct } from './family-effects.js';
import { about, logFault, logMissing } from './log.js';
import { callHandler } from './user-code.js';
import { notify, watch } from './waiter-effects.js';

export interface Invocation extends Context {
  /** The sweeper loads user code only here, so a module that fails to load stops no run from expiring. */
  loadCatalog(): Promise<Catalog>;
}

/** Applies events to another run, does the work that this brings about there, and gives that run. */
export type Tell = (change: Change) => Promise<Run>;

export interface Performer extends Invocation {
  tell: Tell;
}

/** Performs an owed effect, and gives the events that tell its run how that went. Never throws. */
export async function perform(
  performer: Performer,
  run: Run,
  owed: Exclude<Owed, { kind: 'log' }>,
): Promise<Event[]> {
  const { ports } = performer;
  const { id } = owed;
  const done: Event = { type: 'effect_done', id };
  try {
    switch (owed.kind) {
      case 'handler':
        return [{ ...done, error: await callHandler(ports, await performer.loadCatalog(), run, owed) }];
      case 'watch':
        return await watch(performer, run, owed);
      case 'notify':
        return [await notify(performer, run), done];
      case 'direct':
        return [...(await direct(performer, run)), done];
      case 'answer':
        await answer(performer, run);
        return [done];
      case 'file':
        await ports.store.filePage(
          run,
          run.history.filter(({ seq }) => seq < owed.upTo),
        );
        return [done];
      case 'retain':
        await ports.store.retainPages(run, owed.deleteAt);
        return [done];
    }
  } catch (error) {
    if (causeOf(error) instanceof NotDeployedError) logMissing(ports, run);
    else logFault(ports, error, { ...about(run), during: owed.kind });
    return [{ type: 'effect_postponed', id }];
  }
}
