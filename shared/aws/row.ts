import { camelCase, renameKeys, snakeCase } from '../core/casing.js';
import { isRecord } from '../core/json.js';
import { STATUSES } from '../core/status.js';
import { digest, quote } from '../core/text.js';
import { SECOND, type EpochMs } from '../core/time.js';
import { emptyLists } from '../engine/dispatch.js';
import { isPart } from '../engine/family.js';
import { EVENTS, type Entry } from '../engine/history.js';
import type { Run } from '../engine/run.js';
import { SHARDS } from './tables.js';

/** Stored format 1. A row is a run with snake_case keys, plus its index keys, and with its history packed. */

export const FORMAT = 1;

/** An index leaves out a row that lacks its sort key, so a run with no deadline stores the last possible date. */
export const NEVER: EpochMs = 8.64e15;

export type Row = Record<string, unknown>;

export function toRow(run: Run): Row {
  const { id, status, deadlineAt } = run;
  const shard = parseInt(digest(4, id), 16) % SHARDS;
  // Entering an index costs a write. A part is there only so that a deadline of its own is swept.
  const isListed = isPart(run) ? deadlineAt !== undefined && status === 'running' : status !== 'completed';
  const row: Row = {
    format: FORMAT,
    ...run,
    deadlineAt: deadlineAt ?? NEVER,
    history: packEntries(run.history, run.dispatchedAt),
    filed: run.filed || undefined,
    statusShard: isListed ? `${status}#${shard}` : undefined,
    dueShard: run.dueAt === undefined ? undefined : String(shard),
    deleteAt: undefined,
    ttl: ttlOf(run.deleteAt),
  };
  for (const list of LISTS) if (run[list].length === 0) row[list] = undefined;
  return renameKeys(row, snakeCase);
}

const LISTS = Object.keys(emptyLists()) as (keyof ReturnType<typeof emptyLists>)[];

export const ttlOf = (deleteAt: EpochMs | undefined): number | undefined =>
  deleteAt === undefined ? undefined : Math.ceil(deleteAt / SECOND);

export function fromRow(row: Row): Run {
  checkRow(row);
  const { format, status_shard, due_shard, deadline_at, ttl, history, filed = 0, ...fields } = row;
  return {
    ...emptyLists(),
    ...renameKeys(fields, camelCase),
    deadlineAt: deadline_at === NEVER ? undefined : deadline_at,
    deleteAt: typeof ttl === 'number' ? ttl * SECOND : undefined,
    history: unpackEntries(history as string, row.dispatched_at as EpochMs, filed as number),
    filed,
  } as Run;
}

const REQUIRED = Object.entries({
  workflow: 'string',
  version: 'number',
  state: 'string',
  step: 'string',
  history: 'string',
  dispatched_at: 'number',
  deadline_at: 'number',
});

/** Not a `CurfewError`: the fault is not in the caller's request, so a message that meets it must be kept. */
function checkRow(row: Row): void {
  const unreadable = (why: string): Error =>
    new Error(`The row of run ${quote(row.id)} is unreadable: ${why}.`);
  if (row.format !== FORMAT)
    throw unreadable(`it has format ${quote(row.format)}, and this version of Curfew reads ${FORMAT}`);
  const wrong = REQUIRED.find(([name, type]) => typeof row[name] !== type);
  if (wrong) throw unreadable(`"${wrong[0]}" is not a ${wrong[1]}`);
  if (!STATUSES.some((status) => status === row.status) || !isRecord(row.phase))
    throw unreadable('its status or phase is unknown');
}

type Packed = [
  event: number,
  sinceDispatch: number,
  step?: string | null,
  durationMs?: number | null,
  rest?: Row,
];

/** A write is billed by the kilobyte, and packed like this a ten-step run's row stays within one. */
export function packEntries(entries: readonly Entry[], dispatchedAt: EpochMs): string {
  const packed = entries.map(({ seq, event, at, step, durationMs, ...details }) => {
    const rest = renameKeys(details, snakeCase);
    const fields = [
      EVENTS.indexOf(event),
      at - dispatchedAt,
      step,
      durationMs,
      Object.keys(rest).length > 0 ? rest : undefined,
    ];
    return fields.slice(0, fields.findLastIndex((field) => field !== undefined) + 1);
  });
  return JSON.stringify(packed);
}

export function unpackEntries(text: string, dispatchedAt: EpochMs, firstSeq: number): Entry[] {
  return (JSON.parse(text) as Packed[]).map(([code, offset, step, durationMs, rest = {}], index) => {
    const event = EVENTS[code];
    if (!event) throw new Error(`A history entry has the unknown event ${code}. Upgrade Curfew.`);
    return {
      seq: firstSeq + index,
      at: dispatchedAt + offset,
      event,
      ...(typeof step === 'string' && { step }),
      ...(typeof durationMs === 'number' && { durationMs }),
      ...renameKeys(rest, camelCase),
    };
  });
}

/** The dispatch time sets apart a later run that reuses the id. */
export const historyKey = ({ id, dispatchedAt }: Run): string => `${id}#${dispatchedAt}`;
