import { workflow } from 'curfew';
import { expect, test, vi } from 'vitest';
import { drawHistory } from '../../cli/output/timeline.js';
import { kit } from '../support/kit.js';

async function draw(engine, run) {
  const now = vi.spyOn(Date, 'now').mockReturnValue(engine.now().getTime());
  const text = drawHistory(await engine.status(run), await engine.history(run), Date.now());
  now.mockRestore();
  return `\n${text}\n`;
}

test('the timeline shows where the time went, and where the deadline fell', async () => {
  const flow = workflow('import')
    .step('fetch', async (_, { attempt }) => {
      await engine.sleep({ minutes: 1 });
      if (attempt === 1) throw new Error('connection reset');
    })
    .delay({ minutes: 2 })
    .waitForSignal('approved')
    .step('load', () => engine.sleep({ minutes: 4 }))
    .mustCompleteWithin({ minutes: 8 });
  const engine = kit(flow);
  const run = await engine.dispatch(flow, {}, { workflowId: 'import-42' });
  await engine.advance({ seconds: 30 });
  expect(await draw(engine, run)).toMatchInlineSnapshot(`
    "
    import-42  import  running

              AT    TOOK
    fetch     +0ms  30s   ████████████████████████████████████████  in progress
    deadline  +8m                                                →  in 7m 30s
    "
  `);
  await engine.advance({ minutes: 5.5 });
  await engine.signal(run, 'approved');
  await engine.advance({ minutes: 10 });
  expect(await draw(engine, run)).toMatchInlineSnapshot(`
    "
    import-42  import  failed

                       AT    TOOK
    fetch              +0ms  1m      ▓▓▓▓                            │          attempt 1: connection reset
    fetch              +1m   1m          ████                        │
    fetch:delay        +2m   2m              ░░░░░░░░                │
    fetch:approved     +4m   1m 59s                  ░░░░░░░░        │
    signal received    +6m                                   ◆       │          approved
    load               +6m   4m                              ████████│████████
    deadline exceeded  +8m                                           │◆         seen by the runner after 0ms
    deadline           +8m                                           ▲          missed 8m ago
    "
  `);
});
