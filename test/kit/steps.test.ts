import { NonRetryableError, workflow } from 'curfew';
import { expect, test, vi } from 'vitest';
import { throws } from '../support/helpers.js';
import { kit, MINUTE, noop, timesOf } from '../support/kit.js';

test('attempts back off exponentially, with jitter, under one idempotency key', async () => {
  const step = vi.fn(throws('down'));
  const flow = workflow('w').step('a', step, {
    maxAttempts: 6,
    backoff: { initial: { seconds: 10 }, factor: 3, max: { seconds: 200 } },
  });
  const engine = kit(flow);
  await expect(engine.result(await engine.dispatch(flow))).rejects.toMatchObject({
    code: 'step_failed',
    message: 'down',
  });

  const times = timesOf(engine, 'step_failed');
  const shares = [10, 30, 90, 200, 200].map(
    (ceiling, index) => (times[index + 1] - times[index]) / (ceiling * 1000),
  );
  expect(shares.filter((share) => share >= 0.5 && share <= 1)).toHaveLength(5);
  expect(new Set(shares).size).toBe(5);
  expect(step.mock.calls.map(([, ctx]) => ctx.attempt)).toEqual([1, 2, 3, 4, 5, 6]);
  expect(new Set(step.mock.calls.map(([, ctx]) => ctx.idempotencyKey)).size).toBe(1);
});

test.each([
  ['a NonRetryableError', throws(new (class Declined extends NonRetryableError {})('declined')), 'declined'],
  ["a result that JSON can't hold", () => ({ total: 1n }), /BigInt at "total"/],
])('%s fails the run at once', async (_, run, error) => {
  const step = vi.fn(run);
  const flow = workflow('w').step('a', step);
  const engine = kit(flow);
  await expect(engine.result(await engine.dispatch(flow))).rejects.toThrow(error);
  expect(step).toHaveBeenCalledOnce();
});

test("an attempt's changes to the state it was given are not kept", async () => {
  const step = vi.fn(({ list }, { attempt }) =>
    list.push(1) && attempt === 1 ? throws('again')() : { length: list.length },
  );
  const flow = workflow('w').step('a', step);
  const engine = kit(flow);
  expect(await engine.result(await engine.dispatch(flow, { list: [] }))).toEqual({ list: [], length: 1 });
});

test.each(['pause', 'cancel'])(
  'a %s during a step keeps its result, and starts nothing more',
  async (operation) => {
    const [slow, next] = [vi.fn(() => engine.sleep({ minutes: 1 }).then(() => ({ done: true }))), vi.fn()];
    const flow = workflow('w').step('slow', slow).step('next', next);
    const engine = kit(flow);
    const run = await engine.dispatch(flow);
    await engine[operation](run);
    await engine.advance({ hours: 1 });
    expect(await engine.status(run)).toMatchObject({ state: { done: true } });
    expect([slow.mock.calls.length, next.mock.calls.length]).toEqual([1, 0]);
  },
);

test('a pause, a resume and a signal during a step do not run it again', async () => {
  const slow = vi.fn(() => engine.sleep({ minutes: 1 }));
  const flow = workflow('w').step('slow', slow).waitForSignal('go');
  const engine = kit(flow);
  const run = await engine.dispatch(flow);
  await engine.pause(run);
  await engine.resume(run);
  await engine.signal(run, 'go');
  await engine.result(run);
  expect([slow.mock.calls.length, engine.elapsed()]).toEqual([1, MINUTE]);
});

test('a runner hands over before its time runs out, with no attempt lost', async () => {
  let flow = workflow('w');
  for (let i = 0; i < 12; i++) flow = flow.step(`s${i}`, () => engine.sleep({ minutes: 4 }));
  const engine = kit(flow);
  await engine.result(await engine.dispatch(flow));
  expect([engine.elapsed(), engine.logs('step_failed')]).toEqual([48 * MINUTE, []]);
});

test('ctx.log tags its lines, and takes data that JSON cannot', async () => {
  const flow = workflow('w').step('a', (_, { log }) => {
    log.info('one', { n: 1 });
    log.error('two', { n: 1n });
  });
  const engine = kit(flow);
  await engine.dispatch(flow, {}, { workflowId: 'r' });
  expect(engine.logs('user_log')).toMatchObject([
    { level: 'INFO', workflow_id: 'r', step: 'a', message: 'one', data: { n: 1 } },
    { level: 'ERROR', message: 'two', data: '{ n: 1n }' },
  ]);
});

test('list filters, puts the nearest deadline first, and stops at its limit', async () => {
  const [waits, done] = [workflow('waits').waitForSignal('go'), workflow('done').step('a', noop)];
  const engine = kit(waits, done);
  await engine.dispatch(done, {}, { workflowId: 'done' });
  await engine.dispatch(waits, {}, { workflowId: 'endless' });
  for (const hours of [3, 1, 2])
    await engine.dispatch(waits, {}, { workflowId: `${hours}h`, deadline: { hours } });
  await engine.pause('2h');
  await engine.advance({ minutes: 90 });

  const ids = async (options) => (await engine.list(options)).map(({ workflowId }) => workflowId).join(' ');
  expect(await ids({})).toBe('1h 2h 3h endless done');
  expect(await ids({ limit: 2 })).toBe('1h 2h');
  expect(await ids({ overdue: true })).toBe('1h');
  expect(await ids({ dueWithin: { hours: 1 } })).toBe('1h 2h');
  expect(await ids({ status: 'paused' })).toBe('2h');
  expect(await ids({ workflow: 'done' })).toBe('done');
  await expect(engine.list({ status: 'waiting' })).rejects.toThrow('There is no status "waiting"');
});

test('list puts the latest missed deadline first among failed runs, and those with none last', async () => {
  const [late, broken] = [
    workflow('late').delay({ days: 1 }),
    workflow('broken').step('a', () => Promise.reject(new Error('no')), { maxAttempts: 1 }),
  ];
  const engine = kit(late, broken);
  await engine.dispatch(broken, {}, { workflowId: 'none' });
  for (const hours of [1, 2])
    await engine.dispatch(late, {}, { workflowId: `${hours}h`, deadline: { hours } });
  await engine.advance({ hours: 3 });
  expect((await engine.list({ status: 'failed' })).map(({ workflowId }) => workflowId)).toEqual([
    '2h',
    '1h',
    'none',
  ]);
});

test('a step sees the same state whether or not the run was reloaded before it', async () => {
  const seen = [];
  const look = (state) => void seen.push(state);
  const flow = workflow('w')
    .step('make', () => ({
      at: new Date(0),
      gone: undefined,
      list: [undefined],
      deep: { gone: undefined },
      big: 1e21,
      constructor: 1,
    }))
    .step('before', look)
    .delay({ hours: 1 })
    .step('after', look);
  const engine = kit(flow);
  await engine.result(await engine.dispatch(flow));
  const expected = '{"at":"1970-01-01T00:00:00.000Z","list":[null],"deep":{},"big":1e+21,"constructor":1}';
  expect(seen.map((state) => Object.entries(state))).toStrictEqual(
    Array(2).fill(Object.entries(JSON.parse(expected))),
  );
});
