import { readFile } from 'node:fs/promises';
import { RunStatusError, workflow } from 'curfew';
import { createTestEngine } from 'curfew/testing';
import { expect, test, vi } from 'vitest';
import { never, throws } from '../support/helpers.js';

const renewal = workflow('renewal')
  .step('charge', throws('the real payment API'))
  .delay({ days: 45 })
  .mustCompleteWithin({ days: 30 });

test('a 30-day deadline is met by advancing time', async () => {
  const engine = createTestEngine([renewal], { now: new Date('2031-03-01T00:00:00Z') });
  engine.replaceStep(renewal, 'charge', () => ({ charged: true }));
  const run = await engine.dispatch(renewal);
  await engine.advance({ days: 30, seconds: -1 });
  expect(await engine.status(run)).toMatchObject({ status: 'running', state: { charged: true } });
  await engine.advance({ seconds: 1 });
  expect(engine.now()).toEqual(new Date('2031-03-31T00:00:00Z'));
  expect(engine.logs('workflow_deadline_exceeded')).toMatchObject([{ late_ms: 0 }]);
});

test('a misspelled step is refused, rather than left to run for real', () => {
  const engine = createTestEngine([renewal]);
  expect(() => engine.replaceStep(renewal, 'chrage', vi.fn())).toThrow(
    'Workflow "renewal" has no step "chrage".',
  );
  expect(() => engine.crashStep('renewl', 'charge')).toThrow('has no step');
  expect(() => engine.crashStep(renewal, 'onCancel')).toThrow('has no step "onCancel"');
});

test('result gives up on a run that needs the runners, once they are stopped', async () => {
  const flow = workflow('w').delay({ hours: 1 });
  const engine = createTestEngine([flow]);
  const run = await engine.dispatch(flow);
  engine.stopRunners();
  await expect(engine.result(run)).rejects.toThrow('the runners are stopped');
});

test('time stands still for real work, and moves for a sleep', async () => {
  const flow = workflow('w')
    .step('read', async () => ({ size: (await readFile(import.meta.filename)).length }))
    .step('sleep', () => engine.sleep({ minutes: 2 }));
  const engine = createTestEngine([flow], { patience: { seconds: 30 } });
  const run = await engine.dispatch(flow);
  expect((await engine.result(run)).size).toBeGreaterThan(0);
  expect((await engine.history(run)).flatMap(({ durationMs }) => durationMs ?? [])).toEqual([0, 120_000]);
});

test('a step that hangs times out, and its signal says so', async () => {
  const step = vi.fn(never);
  const flow = workflow('w').step('hang', step, { maxAttempts: 1, timeout: { seconds: 30 } });
  const engine = createTestEngine([flow], { patience: { seconds: 0.01 } });
  await expect(engine.result(await engine.dispatch(flow))).rejects.toThrow(
    'Step "hang" timed out after 30 s.',
  );
  expect(step.mock.calls[0][1].signal.reason.name).toBe('TimeoutError');
});

test('a step may use the engine', async () => {
  const child = workflow('child').step('a', () => ({ n: 1 }));
  const parent = workflow('parent')
    .step('start', async () => ({ id: (await engine.dispatch(child, {}, { workflowId: 'c' })).workflowId }))
    .waitForWorkflows(({ id }) => [id]);
  const engine = createTestEngine([parent, child], { patience: { seconds: 100 } });
  expect(await engine.result(await engine.dispatch(parent))).toEqual({ id: 'c', workflows: { c: { n: 1 } } });
});

test('the result of a run that waits for ever is an error, not a hang', async () => {
  const flow = workflow('w').waitForSignal('go');
  const engine = createTestEngine([flow]);
  await expect(engine.result(await engine.dispatch(flow))).rejects.toThrow(RunStatusError);
});
