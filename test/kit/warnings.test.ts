import { workflow } from 'curfew';
import { describe, expect, test, vi } from 'vitest';
import { throws } from '../support/helpers.js';
import { HOUR, kit, MINUTE, noop, timesOf } from '../support/kit.js';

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
