import { createTestEngine } from 'curfew/testing';
import { expect, test } from 'vitest';
import { orderWorkflow } from './order.js';

async function placeOrder() {
  const calls = [];
  const service = (name) => async (subject) => {
    calls.push(`${name} ${subject}`);
    return `${name}-1`;
  };
  const names = ['reserve', 'release', 'capture', 'refund', 'ship', 'recall', 'email'];
  const order = orderWorkflow(Object.fromEntries(names.map((name) => [name, service(name)])));
  const engine = createTestEngine([order]);
  const run = await engine.dispatch(order, { customer: 'ada', sku: 'lamp', quantity: 1 });
  return { engine, run, calls };
}

test('an order that is paid in time is shipped', async () => {
  const { engine, run, calls } = await placeOrder();
  await engine.signal(run, 'paid', { authorization: 'card' });
  expect(await engine.result(run)).toMatchObject({ shipment: 'ship-1' });
  expect(calls).toEqual(['reserve lamp', 'capture card', 'ship reserve-1']);
});

test('an unpaid order gets a reminder, then lapses and frees its stock', async () => {
  const { engine, run, calls } = await placeOrder();
  await engine.advance({ minutes: 30 });
  expect(calls).toEqual(['reserve lamp', 'email ada', 'email ada', 'release reserve-1']);
  await expect(engine.signal(run, 'paid', { authorization: 'card' })).rejects.toThrow('it is failed');
});

test('a payment that is captured just too late is refunded', async () => {
  const { engine, run, calls } = await placeOrder();
  engine.replaceStep('order', 'capture', () => engine.sleep({ seconds: 5 }).then(() => ({ charge: 'late' })));
  await engine.advance({ minutes: 29, seconds: 59 });
  await engine.signal(run, 'paid', { authorization: 'card' });
  await engine.advance({ minutes: 1 });
  expect(calls.slice(-2)).toEqual(['refund late', 'release reserve-1']);
  expect((await engine.status(run)).undo).toMatchObject({ status: 'completed', compensated: 2 });
});
