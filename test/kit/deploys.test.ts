import { workflow } from 'curfew';
import { describe, expect, test, vi } from 'vitest';
import { EXPIRED, kit, MINUTE, noop } from '../support/kit.js';

describe('a deploy under a live run', () => {
  async function deploying(steps, deadline?) {
    const calls = [];
    const build = (names) =>
      names.reduce(
        (flow, name) =>
          name === 'wait' ? flow.delay({ hours: 1 }, { name }) : flow.step(name, () => void calls.push(name)),
        workflow('w'),
      );
    const original = build(['a', 'wait', 'b']);
    const engine = kit(original);
    const run = await engine.dispatch(original, {}, { deadline });
    engine.deploy(steps ? [build(steps)] : [workflow('other').step('a', noop)]);
    await engine.advance({ hours: 2 });
    return { engine, run, calls, original };
  }

  test.each([
    ['adds steps', ['x', 'a', 'wait', 'y', 'b'], 'a y b'],
    ['moves a step that has run', ['wait', 'b', 'a'], 'a b'],
    ['renames a later step', ['a', 'wait', 'c'], 'a c'],
    ['removes the other steps', ['wait'], 'a'],
  ])('that %s lets it go on by name', async (_, steps, expected) => {
    const { engine, run, calls } = await deploying(steps);
    expect([(await engine.status(run)).status, calls.join(' ')]).toEqual(['completed', expected]);
  });

  test.each([
    [['a', 'b'], 'step_missing', /no step "wait"/],
    [undefined, 'workflow_missing', /"w" is not deployed/],
  ])('that leaves %o fails it with the name, and it can be retried', async (steps, errorCode, error) => {
    const { engine, run, calls, original } = await deploying(steps);
    expect(await engine.status(run)).toMatchObject({ errorCode, error: expect.stringMatching(error) });
    engine.deploy([original]);
    await engine.retry(run);
    await engine.result(run);
    expect(calls).toEqual(['a', 'b']);
  });

  test.each([
    ['its step', ['a', 'b'], 30],
    ['its workflow', undefined, 30],
    ['its workflow, which it then wakes to find gone,', undefined, 90],
  ])('that removes %s leaves its deadline to fire', async (_, steps, minutes) => {
    const { engine, run } = await deploying(steps, { minutes });
    const status = await engine.status(run);
    expect(status).toMatchObject(EXPIRED);
    expect(engine.elapsed(status.finishedAt)).toBe(minutes * MINUTE);
  });
});

describe('a bad deploy sets off no undo', () => {
  const nap = (name) => (chain) => chain.delay({ hours: 1 }, { name });
  const twoItems = (name, wait) => (chain) =>
    chain.forEach(name, () => [1, 2], nap(wait), { concurrency: 1 });

  async function breaking(before, after, deadline?) {
    const refund = vi.fn();
    const build = (rest) => rest(workflow('w').step('charge', noop, { compensate: refund }));
    const engine = kit(build(before));
    const run = await engine.dispatch(build(before), {}, { deadline });
    engine.deploy([after ? build(after) : workflow('other').step('a', noop)]);
    await engine.advance({ hours: 2 });
    return { engine, run, refund, mend: () => engine.deploy([build(before)]) };
  }

  const cases = [
    ['its step', nap('nap'), nap('renamed'), 'nap'],
    ['its workflow', nap('nap'), undefined, 'nap'],
    ["an item's step", twoItems('each', 'nap'), twoItems('each', 'renamed'), 'nap'],
    ['its forEach', twoItems('each', 'nap'), twoItems('renamed', 'nap'), undefined],
  ];

  test.each(cases)('a run that has lost %s waits for it, and says so', async (_, before, after, step) => {
    const { engine, run, refund, mend } = await breaking(before, after);
    expect(engine.logs('workflow_missing').at(-1)).toMatchObject({
      workflow_id: run.workflowId,
      ...(step && { step }),
    });
    await expect(engine.result(run)).rejects.toThrow('a step is not deployed');
    mend();
    await engine.result(run);
    expect([refund.mock.calls, engine.logs('engine_error')]).toEqual([[], []]);
  });

  test('one that waits so holds up the result of no other run', async () => {
    const { engine } = await breaking(nap('nap'), undefined);
    const slow = workflow('slow').delay({ hours: 3 });
    engine.deploy([slow]);
    expect(await engine.result(await engine.dispatch(slow))).toEqual({});
  });

  test.each(cases.filter(([, , after]) => after))(
    'its deadline still does, having lost %s',
    async (_, before, after) => {
      const { engine, run, refund } = await breaking(before, after, { minutes: 90 });
      expect(await engine.status(run)).toMatchObject(EXPIRED);
      expect(refund).toHaveBeenCalledOnce();
    },
  );

  test('an item that has yet to start waits for its forEach too', async () => {
    const body = (item) =>
      item.branch('is_slow', ({ item }) => item, nap('nap')).mustCompleteWithin({ minutes: 1 });
    const flow = (name) =>
      workflow('w').forEach(name, () => [true, false], body, { concurrency: 1, quorum: 'any' });
    const engine = kit(flow('each'));
    const run = await engine.dispatch(flow('each'));
    engine.deploy([flow('renamed')]);
    await expect(engine.result(run)).rejects.toThrow('a step is not deployed');
    expect(engine.logs('workflow_missing')[0]).toMatchObject({ step: 'each' });
    engine.deploy([flow('each')]);
    expect((await engine.result(run)).each).toEqual([null, {}]);
  });
});
