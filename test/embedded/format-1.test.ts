import { readFileSync } from 'node:fs';
import { PutItemCommand } from '@aws-sdk/client-dynamodb';
import { marshall } from '@aws-sdk/util-dynamodb';
import { expect, test } from 'vitest';
import { SqsQueue } from '../../shared/aws/sqs-queue.js';
import { STATUSES } from '../../shared/core/status.js';
import { fixtureWorkflows } from '../fixtures/format-1-workflows.js';
import { embedded } from '../support/embedded.js';
import { eventually } from '../support/helpers.js';

// What a release stored. It is never regenerated: if this test fails, the code needs a migration.
const fixture = JSON.parse(readFileSync(new URL('../fixtures/format-1.json', import.meta.url), 'utf8'));

test('runs and messages stored in format 1 open whole, and go on to their ends', async () => {
  const calls = [];
  const engine = await embedded(fixtureWorkflows(calls, { isHealthy: true }), {
    runners: false,
    now: new Date(fixture.now),
  });
  const { dynamodb, sqs, runsTable, historyTable } = engine.connection;
  const put = (TableName) => (row) => dynamodb.send(new PutItemCommand({ TableName, Item: marshall(row) }));
  await Promise.all([...fixture.runs.map(put(runsTable)), ...fixture.history.map(put(historyTable))]);
  await new SqsQueue(sqs, engine.connection).send(fixture.messages);

  for (const status of STATUSES)
    expect((await engine.list({ status })).map(({ workflowId }) => workflowId)).toContain(
      status === 'running' ? 'in_delay' : status,
    );
  expect(await engine.status('completed')).toMatchObject({
    state: { by: 'Zoë 🦉' },
    deadlineAt: new Date('2030-01-02T00:00:00Z'),
  });
  expect(await engine.status('expired')).toMatchObject({
    errorCode: 'deadline_exceeded',
    step: 'flaky:delay',
  });
  expect((await engine.history('long')).map(({ step }) => step).slice(1, 21)).toEqual(
    Array.from({ length: 20 }, (_, i) => `s${i}`),
  );

  const runners = engine.startRunners();
  await engine.retry('failed');
  await engine.resume('paused');
  await engine.signal('in_delay', 'paid', {}, { signalId: 'early' });
  const signalled = ['failed', 'paused', 'waiting_for_signal', 'long', 'in_backoff', 'in_step', 'new'];
  for (const id of signalled) await engine.signal(id, 'paid');

  const completing = [...signalled, 'in_delay', 'waiting_for_workflows', 'queued'];
  await eventually(async () => {
    await runners.idle();
    engine.skip({ minutes: 5 });
    await engine.sweep();
    for (const id of completing) expect([id, (await engine.status(id)).status]).toEqual([id, 'completed']);
  });

  const callsOf = (id) =>
    calls
      .filter((call) => call.startsWith(`${id} `))
      .map((call) => call.split(' ')[1])
      .join(' ');
  expect(
    ['in_delay', 'in_step', 'failed', 'new', 'owes_handler', 'expired', 'cancelled'].map(callsOf),
  ).toEqual(['last', 'flaky last', 'flaky last', 'first flaky last', 'onDeadline', '', '']);
  expect((await engine.history('in_delay')).filter(({ event }) => event === 'signal_received')).toHaveLength(
    1,
  );
  // A step that is repeated after an upgrade must be given the key that it had before.
  expect((await engine.status('in_step')).state.flaky).toMatchInlineSnapshot(
    `"2f2aa895b0dbc18862b19842cae5ed2e"`,
  );
  expect(engine.logged('engine_error')).toEqual([]);
});
