import type { EpochMs } from '../core/time.js';
import type { Catalog } from '../workflow/definition.js';
import { admit } from './admission.js';
import type { Invocation } from './effects.js';
import { logFault } from './log.js';
import type { Incoming, Ports } from './ports.js';
import { Visit } from './visit.js';

export interface RunnerOptions {
  catalog: Catalog;
  endsAt: EpochMs;
  retentionMs: number;
}

/** Works through one batch. A message whose result is a rejection must be delivered again. */
export async function runBatch(
  ports: Ports,
  { catalog, endsAt, retentionMs }: RunnerOptions,
  messages: readonly Incoming[],
): Promise<PromiseSettledResult<void>[]> {
  const invocation = (alone: boolean): Invocation => ({
    ports,
    host: { actor: 'runner', catalog, runsSteps: true, alone, endsAt, retentionMs },
    loadCatalog: () => Promise.resolve(catalog),
  });

  // Every row exists before any step runs, so a step that kills the process can't hide a deadline.
  const admissions = admit(invocation(messages.length === 1), catalog, messages);
  await Promise.allSettled(admissions);

  const shared = admissions.map(async (admission) => (await admission)?.finish());

  // What may have killed a process before is tried after the others, one run at a time.
  let turn: Promise<unknown> = Promise.allSettled(shared);
  const results = await Promise.allSettled(
    shared.map((finished) => {
      const mine = turn.then(async () => {
        const last = await finished;
        if (last?.declined === 'not_alone')
          await (await Visit.open(invocation(true), { id: last.run.id })).finish();
      });
      turn = Promise.allSettled([mine]);
      return mine;
    }),
  );

  results.forEach((result, index) => {
    if (result.status === 'rejected')
      logFault(ports, result.reason, { message_id: messages[index]?.messageId });
  });
  return results;
}
