import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createTestEngine } from 'curfew/testing';
import { welcome } from './workflows.js';

test('a new user is welcomed', async () => {
  const engine = createTestEngine([welcome]);
  const run = await engine.dispatch(welcome, { email: 'ada@example.com' });

  assert.equal((await engine.result(run)).sent, true);
});

test('a run that is held up past its deadline expires, and its handler is called', async () => {
  const engine = createTestEngine([welcome]);
  const run = await engine.dispatch(welcome, { email: 'ada@example.com' });
  engine.stopRunners();
  await engine.advance({ hours: 1 });

  assert.equal((await engine.status(run)).error, 'Deadline exceeded');
  assert.equal(engine.logs('user_log').at(-1)?.message, 'Too late to welcome ada@example.com');
});
