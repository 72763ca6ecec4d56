import { workflow } from 'curfew';
import { expectTypeOf } from 'vitest';

const child = workflow<{ n: number }>('child').step('a', ({ n }) => ({ doubled: 2 * n, _own: 1 }));

workflow<{ urls: string[]; kept: number }>('w')
  .branch(
    'one-sided',
    ({ kept }) => kept > 1,
    (block) => block.step('a', () => ({ maybe: 1, kept: 'text' })),
  )
  .branch(
    'two-sided',
    () => true,
    (block) => block.step('b', () => ({ both: 1, left: true })),
    (block) => block.step('c', () => ({ both: 'one' })),
  )
  .repeatUntil(
    'loop',
    (block) => block.step('d', () => ({ ready: true })).delay({ minutes: 1 }),
    ({ ready }) => ready,
    { maxIterations: 3 },
  )
  .parallel('quotes', {
    ups: (branch) => branch.step('e', ({ urls }) => ({ price: urls.length, _token: 1 })),
    dhl: (branch) => branch.step('f', () => ({ eta: new Date() })).mustCompleteWithin({ minutes: 1 }),
  })
  .forEach(
    'pages',
    ({ urls }) => urls,
    (page) => page.step('g', ({ item, index }) => ({ size: item.length + index })),
  )
  .forEach(
    'some',
    () => [1],
    (item) => item.step('h', ({ item }) => ({ item })),
    { quorum: 'any' },
  )
  .runWorkflow('sub', child, ({ pages }) => ({ n: pages.length }))
  .step('check', (state) => {
    expectTypeOf(state).toEqualTypeOf<{
      urls: string[];
      kept: number | string;
      maybe?: number;
      both: number | string;
      left?: boolean;
      ready: boolean;
      quotes: { ups: { price: number }; dhl: { eta: string } };
      pages: { size: number }[];
      some: ({ item: number } | null)[];
      sub: { n: number; doubled: number };
    }>();
  });

workflow<{ sku: string }>('undo').step('reserve', async ({ sku }) => ({ id: sku.length }), {
  compensate: (state) => expectTypeOf(state).toEqualTypeOf<{ sku: string; id: number }>(),
});

const base = workflow<{ urls: string[] }>('w');
const yes = () => true;
const asyncYes = async () => true;
// @ts-expect-error a loop needs its cap
base.repeatUntil('loop', (block) => block.delay({ days: 1 }), yes);
// @ts-expect-error a condition can't be async
base.branch('b', asyncYes, (block) => block.delay({ days: 1 }));
base.forEach(
  'f',
  () => [1],
  (item) =>
    item.step('a', (state) => void expectTypeOf(state).toEqualTypeOf<{ item: number; index: number }>()),
);
// @ts-expect-error the child needs its input
base.runWorkflow('sub', child);
// @ts-expect-error the child's input has the wrong type
base.runWorkflow('sub', child, () => ({ n: 'one' }));
