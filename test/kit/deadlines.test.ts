import { InvalidInputError, RunStatusError, workflow } from 'curfew';
import { describe, expect, test, vi } from 'vitest';
import { throws } from '../support/helpers.js';
import { DAY, EXPIRED, HOUR, kit, MINUTE, noop, SECOND, timesOf } from '../support/kit.js';

describe('punctuality', () => {
  const phases = {
    'a delay': (flow) => flow.delay({ days: 9 }),
    'a backoff': (flow) => flow.step('a', throws('down'), { backoff: { initial: { days: 9 } } }),
    'a step': (flow, ms, engine) =>
      flow.delay({ seconds: ms / SECOND - 2 }).step('a', () => engine().sleep({ minutes: 4 })),
  };
  const cases = Object.keys(phases).flatMap((phase) =>
    [3 * SECOND, 3 * MINUTE + 1, 4 * MINUTE + 1, 3 * DAY + 777].map((ms) => [phase, ms]),
  );

  test.each(cases)('a run in %s expires exactly %i ms after dispatch', async (phase, ms) => {
    const flow = phases[phase](workflow('w'), ms, () => engine).mustCompleteWithin({ seconds: ms / SECOND });
    const engine = kit(flow);
    await expect(engine.result(await engine.dispatch(flow))).rejects.toThrow('Deadline exceeded');
    expect(timesOf(engine, 'workflow_deadline_exceeded')).toEqual([ms]);
  });

  test('a run that finishes long before its deadline sends no timer', async () => {
    const flow = workflow('w')
      .step('a', () => engine.sleep({ minutes: 4 }))
      .mustCompleteWithin({ hours: 1 });
    const engine = kit(flow);
    const sent = [];
    engine.tamper('queue', 'send', (send, messages) => sent.push(...messages) && send(messages));
    await engine.send({ type: 'dispatch', workflow: 'w' });
    await engine.advance({ hours: 2 });
    expect([engine.logs('workflow_completed').length, sent]).toEqual([1, []]);
  });
});

describe("one run's own deadline", () => {
  const step = vi.fn();
  const flow = workflow('w').step('a', step).delay({ days: 9 }).mustCompleteWithin({ hours: 1 });

  test.each([{ hours: 3 }, new Date('2030-01-01T03:00:00Z'), '2030-01-01T04:00:00+01:00'])(
    '%o replaces the workflow’s',
    async (deadline) => {
      const engine = kit(flow);
      await engine.dispatch(flow, {}, { deadline });
      await engine.advance({ days: 1 });
      expect(timesOf(engine, 'workflow_deadline_exceeded')).toEqual([3 * HOUR]);
    },
  );

  test('that has passed already expires it without running a step', async () => {
    step.mockClear();
    const engine = kit(flow);
    const runs = [
      await engine.dispatch(flow, {}, { deadline: new Date(0) }),
      await engine.send({ type: 'dispatch', workflow: 'w', deadline: '2029-12-31T23:59:59Z' }),
    ];
    for (const run of runs) expect(await engine.status(run)).toMatchObject(EXPIRED);
    expect(step).not.toHaveBeenCalled();
  });
});

describe('extending', () => {
  const flow = workflow('w').delay({ days: 9 }).mustCompleteWithin({ minutes: 2 });

  test("adds to the deadline or moves it, is recorded, and leaves the old one's timer idle", async () => {
    const engine = kit(flow);
    const run = await engine.dispatch(flow);
    await engine.extendDeadline(run, { seconds: 30 });
    await engine.advance({ minutes: 2, seconds: 29 });
    await engine.extendDeadline(run, '2030-01-02T00:00:00Z');
    await engine.advance({ days: 2 });
    expect(timesOf(engine, 'workflow_deadline_exceeded')).toEqual([DAY]);
    const extensions = ['2030-01-01T00:02:30.000Z', '2030-01-02T00:00:00.000Z'];
    expect(engine.logs('workflow_deadline_extended').map((line) => line.deadline_at)).toEqual(extensions);
    expect((await engine.history(run)).slice(2, 4).map(({ deadlineAt }) => deadlineAt.toISOString())).toEqual(
      extensions,
    );
  });

  test('during a step keeps its signal from aborting at the old deadline', async () => {
    const slow = workflow('w')
      .step('a', (_, { signal }) => engine.sleep({ minutes: 3 }, { signal }))
      .mustCompleteWithin({ minutes: 2 });
    const engine = kit(slow);
    const run = await engine.dispatch(slow);
    await engine.extendDeadline(run, { minutes: 2 });
    await engine.result(run);
    expect(engine.logs('step_failed')).toEqual([]);
  });

  test('by a retry counts from now, and no step starts until the handler has finished', async () => {
    const cleaned = workflow('w')
      .delay({ minutes: 1 })
      .step('a', noop)
      .mustCompleteWithin({ seconds: 50 })
      .onDeadline(() => engine.sleep({ seconds: 40 }));
    const engine = kit(cleaned);
    const run = await engine.dispatch(cleaned);
    await engine.advance({ seconds: 55 });
    expect(engine.elapsed((await engine.retry(run, { extendBy: { hours: 1 } })).deadlineAt)).toBe(
      HOUR + 55 * SECOND,
    );
    await engine.result(run);
    expect(engine.elapsed()).toBe(90 * SECOND);
  });

  test.each([
    [{ hour: 1 }, 'no unit "hour"'],
    [{ hours: -1 }, 'more than zero'],
    [3600, 'not 3600'],
    ['tomorrow', '"tomorrow" is not an instant'],
    [new Date(NaN), 'Invalid Date'],
    ['2030-01-01T00:01:00Z', 'is before the deadline'],
  ])('by %o is refused, and changes nothing', async (bad, message) => {
    const engine = kit(flow);
    const run = await engine.dispatch(flow);
    const before = await engine.world.store.read(run.workflowId);
    const error = await engine.extendDeadline(run, bad).catch((error) => error);
    expect([error instanceof InvalidInputError, error.message]).toEqual([
      true,
      expect.stringContaining(message),
    ]);
    expect(await engine.world.store.read(run.workflowId)).toEqual(before);
  });

  test('is refused for a finished run, and one with no deadline', async () => {
    const endless = workflow('endless').waitForSignal('go');
    const engine = kit(flow, endless);
    await expect(engine.extendDeadline(await engine.dispatch(endless), { hours: 1 })).rejects.toThrow(
      'it has no deadline',
    );
    await expect(
      engine.extendDeadline(await engine.dispatch(flow, {}, { deadline: new Date(0) }), { hours: 1 }),
    ).rejects.toThrow(RunStatusError);
  });
});

describe('while waiting', () => {
  const define = (whileWaiting) =>
    workflow('w')
      .delay({ minutes: 20 })
      .waitForSignal('go')
      .delay({ days: 9 })
      .mustCompleteWithin({ hours: 1 }, { whileWaiting });

  test("'stop-clock' gives back the time spent waiting and paused", async () => {
    const flow = define('stop-clock').beforeDeadline({ minutes: 5 });
    const engine = kit(flow);
    const run = await engine.dispatch(flow);
    await engine.advance({ hours: 5, minutes: 20 });
    expect(engine.elapsed((await engine.status(run)).deadlineAt)).toBe(6 * HOUR);
    expect(await engine.list({ overdue: true })).toEqual([]);
    await engine.extendDeadline(run, { hours: 1 });
    await engine.signal(run, 'go');
    await engine.pause(run);
    await engine.advance({ hours: 2 });
    await engine.resume(run);
    await engine.advance({ days: 1 });
    expect(timesOf(engine, 'workflow_deadline_exceeded')).toEqual([9 * HOUR]);
    expect(timesOf(engine, 'workflow_deadline_approaching')).toEqual([9 * HOUR - 5 * MINUTE]);
  });

  test.each(['a wait', 'a pause', 'a wait with no runner alive'])(
    "'expire' holds the deadline through %s",
    async (kind) => {
      const handler = vi.fn();
      const flow = define('expire').onDeadline(handler);
      const engine = kit(flow);
      const run = await engine.dispatch(flow);
      await engine.advance({ minutes: 30 });
      if (kind === 'a pause') await engine.pause(run);
      if (kind.endsWith('alive')) engine.stopRunners();
      await engine.advance({ hours: 2 });
      expect([timesOf(engine, 'workflow_deadline_exceeded'), handler.mock.calls.length]).toEqual([[HOUR], 1]);
    },
  );
});

test.each(['running', 'paused'])(
  "a %s run's ctx.signal aborts at the deadline, and the error is still the deadline's",
  async (status) => {
    const seen = [];
    const flow = workflow('w')
      .step('fetch', (_, { signal }) => engine.sleep({ minutes: 4 }, { signal }), { maxAttempts: 1 })
      .mustCompleteWithin({ minutes: 1 })
      .onDeadline((_, ctx) => void seen.push(ctx.step, ctx.signal.aborted, ctx.remainingMs()));
    const engine = kit(flow);
    const run = await engine.dispatch(flow);
    if (status === 'paused') await engine.pause(run);
    await engine.advance({ minutes: 2 });
    if (status === 'paused') await engine.resume(run);

    expect(timesOf(engine, 'step_failed')).toEqual([MINUTE]);
    expect(await engine.status(run)).toMatchObject(EXPIRED);
    expect(seen).toEqual(['fetch', false, MINUTE]);
  },
);
