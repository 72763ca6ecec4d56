import { InvalidInputError, RunStatusError, workflow } from 'curfew';
import { describe, expect, test, vi } from 'vitest';
import { throws } from '../support/helpers.js';
import { DAY, EXPIRED, HOUR, kit, MINUTE, noop, SECOND } from '../support/kit.js';

const timesOf = (engine, event) => engine.logs(event).map(({ timestamp }) => engine.elapsed(timestamp));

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

describe('warnings', () => {
  test.each([
    ['sleeping', (flow) => flow.delay({ days: 9 })],
    ['waiting', (flow) => flow.waitForSignal('go')],
    ['paused', (flow) => flow.delay({ days: 9 })],
  ])('come on time to a %s run, once for each deadline', async (kind, build) => {
    const handler = vi.fn();
    const flow = build(workflow('w'))
      .mustCompleteWithin({ hours: 5 })
      .beforeDeadline({ minutes: 10 }, handler)
      .beforeDeadline({ hours: 2 });
    const engine = kit(flow);
    const run = await engine.dispatch(flow, { id: 1, _secret: 2 });
    if (kind === 'paused') await engine.pause(run);
    expect(engine.elapsed((await engine.status(run)).nextWarningAt)).toBe(3 * HOUR);
    await engine.advance({ hours: 4 });
    await engine.extendDeadline(run, { hours: 5 });
    await engine.advance({ days: 1 });

    expect(timesOf(engine, 'workflow_deadline_approaching')).toEqual([
      3 * HOUR,
      8 * HOUR,
      10 * HOUR - 10 * MINUTE,
    ]);
    expect(handler.mock.calls).toEqual([
      [{ id: 1 }, expect.objectContaining({ deadlineAt: new Date('2030-01-01T10:00:00Z') })],
    ]);
  });

  test.each(['throws', 'hangs', 'kills its process'])(
    'never fail the run, even if the handler %s during a step',
    async (fault) => {
      const handler = { throws: throws('boom'), hangs: () => engine.sleep({ days: 1 }) }[fault] ?? noop;
      const flow = workflow('w')
        .step('a', () => engine.sleep({ minutes: 3 }), { maxAttempts: 2 })
        .mustCompleteWithin({ hours: 1 })
        .beforeDeadline({ minutes: 59 }, handler);
      const engine = kit(flow);
      if (fault === 'kills its process') engine.crashStep(flow, 'beforeDeadline', { times: Infinity });
      await engine.result(await engine.dispatch(flow));
      // A crash repeats a line, and the repeat is the same in every field.
      expect(
        new Set(engine.logs('workflow_deadline_approaching').map((line) => JSON.stringify(line))).size,
      ).toBe(1);
      expect(timesOf(engine, 'workflow_deadline_approaching')[0]).toBe(MINUTE);
      expect(engine.logs('warning_handler_failed')).toHaveLength(1);
    },
  );

  test('are given by the sweeper alone', async () => {
    const handler = vi.fn();
    const flow = workflow('w')
      .waitForSignal('go')
      .mustCompleteWithin({ hours: 1 })
      .beforeDeadline({ minutes: 10 }, handler);
    const engine = kit(flow);
    await engine.dispatch(flow);
    engine.stopRunners();
    await engine.advance({ minutes: 51 });
    expect(handler).toHaveBeenCalledOnce();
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

describe("a wait's timeout", () => {
  const other = workflow('other').waitForSignal('never');
  const timeout = { hours: 1 };
  async function start(flow, options?) {
    const engine = kit(flow, other);
    await engine.dispatch(other, {}, { workflowId: 'other' });
    return [engine, await engine.dispatch(flow, {}, options)];
  }

  test.each([
    [
      (flow) => flow.waitForSignal('paid', { timeout }),
      'The wait "start:paid" for the signal "paid" timed out.',
    ],
    [
      (flow) => flow.waitForWorkflows(() => ['other'], { timeout, name: 'all' }),
      'The wait "all" for other runs timed out.',
    ],
  ])('fails the run with its name, and a retry waits afresh: %#', async (wait, message) => {
    const [engine, run] = await start(wait(workflow('w')));
    expect(engine.elapsed((await engine.status(run)).waitingFor.timeoutAt)).toBe(HOUR);
    await expect(engine.result(run)).rejects.toMatchObject({ code: 'wait_timed_out', message });
    await engine.retry(run);
    await expect(engine.result(run)).rejects.toThrow(message);
    expect(timesOf(engine, 'workflow_failed')).toEqual([HOUR, 2 * HOUR]);
  });

  test('goes on with what onTimeout returns, retried like a step, and keeps a late signal for the next wait', async () => {
    const onTimeout = vi.fn(async () => ({ by: 'default' })).mockImplementationOnce(throws('once'));
    const [engine, run] = await start(
      workflow('w')
        .waitForSignal('ok', { timeout, onTimeout })
        .step('keep', ({ by }) => ({ first: by }))
        .waitForSignal('ok'),
    );
    await engine.advance({ hours: 1 });
    await engine.signal(run, 'ok', { by: 'late' });
    expect(await engine.result(run)).toEqual({ first: 'default', by: 'late' });
  });

  test('that comes after the deadline is an expiry', async () => {
    const onTimeout = vi.fn();
    for (const options of [{ timeout }, { timeout, onTimeout }]) {
      const [engine, run] = await start(workflow('w').waitForSignal('ok', options), {
        deadline: { minutes: 5 },
      });
      await expect(engine.result(run)).rejects.toThrow('Deadline exceeded');
      expect(engine.elapsed()).toBe(HOUR);
    }
    expect(onTimeout).not.toHaveBeenCalled();
  });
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
