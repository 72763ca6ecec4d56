import { expect, test } from 'vitest';
import { RUNS } from '../../shared/aws/tables.js';
import { standardRun } from './cost.js';
import { readUnits, writeUnits } from './meter.js';

const listed = { id: 'a', status_shard: 'running#1', deadline_at: 5 };

test.each([
  ['a new row in one index', undefined, listed, 2],
  ['a change to no index key', listed, { ...listed, step: 'b' }, 1],
  ['a changed index key', listed, { ...listed, deadline_at: 6 }, 3],
  [
    'leaving one index and entering the other',
    listed,
    { id: 'a', deadline_at: 5, due_shard: '1', due_at: 7 },
    3,
  ],
  ['a row that shrinks, by its old size', { id: 'a', state: 'x'.repeat(2048) }, { id: 'a' }, 3],
])('write units for %s', (_, before, after, units) => {
  expect(writeUnits(RUNS, before, after)).toBe(units);
});

test('read units are by the 4 KB, and half for an index', () => {
  expect([readUnits([], false), readUnits([{ text: 'x'.repeat(4096) }], true)]).toEqual([0.5, 2]);
});

// Counts, not times: a feature that makes a plain workflow cost more fails here.
test('the standard run takes 16 write units, no read, 3 SQS requests and 1 invocation', async () => {
  expect(await standardRun(2)).toMatchObject({ writeUnits: 16, readUnits: 0, sqsCalls: 3, batches: 1 });
});
