import { workflow } from 'curfew';
import { describe, expect, test, vi } from 'vitest';
import { throws } from '../support/helpers.js';
import { EXPIRED, kit, noop } from '../support/kit.js';

describe('a branch', () => {
  const sets = (key) => (block) => block.step(key, () => ({ [key]: true }));
  const flow = workflow('w')
    .branch('size', ({ big }) => big, sets('review'), sets('wave'))
    .branch('gift', ({ big }) => big, sets('wrap'))
    .step('ship', () => ({ shipped: true }));

  test.each([
    [true, { review: true, wrap: true }],
    [false, { wave: true }],
  ])('runs one side or none, and goes on: %s', async (big, added) => {
    const engine = kit(flow);
    expect(await engine.result(await engine.dispatch(flow, { big }))).toEqual({
      big,
      ...added,
      shipped: true,
    });
  });

  test.each([
    [throws('no such key'), 'no such key'],
    [async () => throws('late')(), 'The condition of "b" can\'t be async.'],
  ])('whose condition is faulty fails its run: %#', async (condition, message) => {
    const faulty = workflow('w').branch('b', condition, sets('a'));
    const engine = kit(faulty);
    await expect(engine.result(await engine.dispatch(faulty))).rejects.toThrow(message);
  });
});

describe('a loop', () => {
  const counting =
    (key, keys = []) =>
    (block) =>
      block.step(key, (state, ctx) => keys.push(ctx.idempotencyKey) && { [key]: (state[key] ?? 0) + 1 });

  test('gives each pass through a step its own key, even when nested, and keeps it through a crash', async () => {
    const keys = [];
    const inner = (block) =>
      block.repeatUntil('inner', counting('n', keys), ({ n }) => n % 2 === 0, { maxIterations: 2 });
    const flow = workflow('w').repeatUntil('outer', inner, ({ n }) => n === 6, { maxIterations: 3 });
    const engine = kit(flow);
    engine.crashStep(flow, 'n');
    expect(await engine.result(await engine.dispatch(flow))).toEqual({ n: 6 });
    expect([keys.length, new Set(keys).size, keys[0]]).toEqual([7, 6, keys[1]]);
  });

  test('fails at its cap, and a retry gives it as many iterations again', async () => {
    const flow = workflow('w').repeatUntil('poll', counting('n'), ({ n }) => n === 7, { maxIterations: 3 });
    const engine = kit(flow);
    const run = await engine.dispatch(flow);
    for (const n of [3, 6]) {
      expect(await engine.status(run)).toMatchObject({
        errorCode: 'loop_exhausted',
        error: 'The condition of loop "poll" did not hold after 3 iterations.',
        state: { n },
      });
      await engine.retry(run);
    }
    expect(await engine.result(run)).toEqual({ n: 7 });
  });

  test('is stopped by the deadline, with all of its history', async () => {
    const flow = workflow('w')
      .repeatUntil('poll', (block) => counting('n')(block).delay({ minutes: 1 }), noop, {
        maxIterations: 1000,
      })
      .mustCompleteWithin({ hours: 1 });
    const engine = kit(flow);
    const run = await engine.dispatch(flow);
    await engine.advance({ days: 1 });
    expect(await engine.status(run)).toMatchObject({ ...EXPIRED, state: { n: 60 } });
    expect((await engine.events(run)).filter((event) => event === 'loop_repeated')).toHaveLength(59);
  });

  test('that takes no time and calls nothing still ends', async () => {
    const never = vi.fn();
    const idle = (block) =>
      block.branch(
        'b',
        () => false,
        (arm) => arm.step('a', never),
      );
    const flow = workflow('w').repeatUntil('spin', idle, noop, { maxIterations: 2000 });
    const engine = kit(flow);
    await expect(engine.result(await engine.dispatch(flow))).rejects.toMatchObject({
      code: 'loop_exhausted',
    });
    expect(never).not.toHaveBeenCalled();
  });
});
