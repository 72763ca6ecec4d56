import { STATUSES } from '../../shared/core/status.js';
import { nextDueAt } from '../../shared/engine/schedule.js';
import { logFault } from '../../shared/runtime/log.js';
import type { Ports } from '../../shared/runtime/ports.js';
import { setTimers } from '../../shared/runtime/timers.js';

/**
 * Picks up the runs in a data folder. Unlike on AWS, everything died together: the queue is empty,
 * no lease or claim has a holder, and dynalite may have been killed between a row and its indexes.
 */
export async function recover(ports: Ports): Promise<void> {
  const { store, clock } = ports;
  for (const status of STATUSES) {
    for await (const id of store.scan(status)) {
      await recoverRun(ports, id).catch((error: unknown) => logFault(ports, error, { workflow_id: id }));
    }
  }
  // The timers went with the queue, so the next sweep must set them all again.
  await store.writeHeartbeat({ sweptAt: clock.now(), armedUntil: 0 });
}

async function recoverRun(ports: Ports, id: string): Promise<void> {
  const run = await ports.store.read(id);
  if (!run || run.deleteAt !== undefined) return;
  const now = ports.clock.now();
  if (run.lease) run.lease.until = now;
  for (const owed of run.owed) owed.at = now;
  const dueAt = nextDueAt(run, now);
  await ports.store.write({ ...run, version: run.version + 1, dueAt });
  if (dueAt !== undefined && dueAt <= now) await setTimers(ports, [{ id, at: now }]);
}
