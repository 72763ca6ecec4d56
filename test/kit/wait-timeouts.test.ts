import { workflow } from 'curfew';
import { describe, expect, test, vi } from 'vitest';
import { throws } from '../support/helpers.js';
import { HOUR, kit, timesOf } from '../support/kit.js';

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
