import { readDeadline } from '../core/deadline-spec.js';
import { RunFailedError, RunNotFoundError } from '../core/errors.js';
import { fromJson, publicPart, toJson } from '../core/json.js';
import { isFinished } from '../core/status.js';
import { checkName, digest, quote } from '../core/text.js';
import { durationMs, SECOND } from '../core/time.js';
import { newRun } from '../engine/dispatch.js';
import type { Event, Operation } from '../engine/events.js';
import type { Run } from '../engine/run.js';
import { appointments } from '../engine/schedule.js';
import { commit, type Change, type Commit } from '../runtime/commit.js';
import { direct } from '../runtime/family-effects.js';
import { about, logFault } from '../runtime/log.js';
import { sleepUntil, type Ports } from '../runtime/ports.js';
import { setTimers } from '../runtime/timers.js';
import { flowOf } from '../workflow/catalog.js';
import { initialState } from '../workflow/input.js';
import { checkOptions } from '../workflow/options.js';
import { listRuns } from './list.js';
import type { Client, DispatchOptions, RunHandle, RunId, RunStatus } from './types.js';
import { historyEntryOf, statusOf } from './views.js';

const HOST = { actor: 'client', runsSteps: false, alone: false, endsAt: Infinity } as const;

/** A client records a change and wakes a runner. It never expires a run, and calls no step or handler. */
export function clientOn(ports: Ports, newId: () => string): Client {
  const { store, clock } = ports;

  const idOf = (run: RunId): string =>
    checkName("A run's id", (run as Partial<RunHandle> | undefined)?.workflowId ?? run);

  const show = (run: Run): RunStatus => statusOf(run, clock.now());

  async function read(run: RunId): Promise<Run> {
    const found = await store.read(idOf(run));
    if (!found) throw new RunNotFoundError(idOf(run));
    return found;
  }

  async function change(request: Change): Promise<Commit> {
    const committed = await commit({ ports, host: HOST }, request);
    const { run, now, changed } = committed;
    if (changed && appointments(run, now).some((at) => at <= now)) {
      // The change is stored, so the call has succeeded. Without its wake-up, it waits for the sweeper.
      await setTimers(ports, [{ id: run.id, at: now }]).catch((error: unknown) =>
        logFault(ports, error, about(run)),
      );
    }
    return committed;
  }

  /** A runner would pass the change down too, but this way no child starts a step after the call returns. */
  async function changeFamily(request: Change): Promise<Run> {
    const { run } = await change(request);
    await direct({ ports, tell: changeFamily }, run, run.fan?.live).catch((error: unknown) =>
      logFault(ports, error, about(run)),
    );
    return run;
  }

  const command = async (run: RunId, operation: Operation): Promise<RunStatus> =>
    show(await changeFamily({ id: idOf(run), events: [{ ...operation, id: digest(12, newId()) }] }));

  return {
    async dispatch(workflow: unknown, input?: unknown, options?: DispatchOptions) {
      const { workflowId = newId(), deadline: given } = checkOptions('dispatch', options, [
        'workflowId',
        'deadline',
      ]);
      const deadline = given === undefined ? undefined : readDeadline('The deadline', given);
      const id = checkName('workflowId', workflowId);
      const flow = flowOf(workflow);
      const state = await initialState(flow, input);
      const { created } = await change({
        id,
        known: newRun(flow, { id, state, deadline, dispatchedAt: clock.now() }),
      });
      return { workflowId: id, created };
    },

    status: async (run) => show(await read(run)),

    async result<State>(handle: RunId, { signal }: { signal?: AbortSignal } = {}) {
      for (let pauseMs = 50; ; pauseMs = Math.min(Math.round(pauseMs * 1.5), SECOND)) {
        signal?.throwIfAborted();
        const run = await read(handle);
        if (isFinished(run)) return resultOf(run) as State;
        await sleepUntil(clock, clock.now() + pauseMs);
      }
    },

    async history(handle) {
      const run = await read(handle);
      // A page may have been filed since the row was read, or just before the row let go of its entries.
      const filed = run.filed > 0 ? (await store.readPages(run)).filter(({ seq }) => seq < run.filed) : [];
      return [...filed, ...run.history].map(historyEntryOf);
    },

    list: async (options) => (await listRuns(ports, options)).map(show),

    async signal(run, name, payload, options) {
      const { signalId = newId() } = checkOptions('signal', options, ['signalId']);
      const event: Event = {
        type: 'signal',
        id: checkName('signalId', signalId),
        name: checkName("A signal's name", name),
        payload: publicPart(toJson('The payload', payload)),
      };
      return show((await change({ id: idOf(run), events: [event] })).run);
    },

    pause: (run) => command(run, { type: 'pause' }),
    resume: (run) => command(run, { type: 'resume' }),
    cancel: (run) => command(run, { type: 'cancel' }),

    extendDeadline: async (run, byOrTo) =>
      command(run, { type: 'extend', to: readDeadline('The extension', byOrTo) }),

    async retry(run, options) {
      const { extendBy } = checkOptions('retry', options, ['extendBy']);
      return command(run, {
        type: 'retry',
        extendByMs: extendBy === undefined ? undefined : durationMs('extendBy', extendBy),
      });
    },
  };
}

function resultOf({ id, status, error, state }: Run): unknown {
  if (status === 'completed') return fromJson(publicPart(state));
  throw new RunFailedError(
    id,
    error?.code ?? 'cancelled',
    error?.message ?? `Run ${quote(id)} was cancelled.`,
  );
}
