import { NonRetryableError, workflow } from '../../shared/index.js';

export const SIGNALS = ['red', 'blue'];

/**
 * Makes up workflows. Each step counts its own commits in the state, so that a repeat shows.
 * `plans` tells the checker what was asked for, by name, without going through the engine.
 */
export function generateWorkflows(roll, sleep) {
  const plans = new Map();
  let names = 0;

  /** User code as it really behaves: mostly quick, sometimes slow, throwing or hanging. */
  const behave = async (ctx) => {
    if (roll.chance(0.5)) await sleep(roll.pick([5, 300, 4000, 25_000]));
    if (roll.chance(0.5)) ctx.signal.throwIfAborted();
    if (roll.chance(0.02)) await new Promise(() => undefined);
    if (roll.chance(0.1)) throw new Error('flaky');
    if (roll.chance(0.02)) throw new NonRetryableError('broken');
  };

  const handler = (_state, ctx) => behave(ctx);

  const counted = (name) => async (state, ctx) => {
    await behave(ctx);
    return { [name]: (state[name] ?? 0) + 1 };
  };

  const patience = (name) => {
    const seconds = roll.pick([undefined, 2, 100, 5000]);
    const onTimeout = seconds && roll.chance(0.6) ? counted(name) : undefined;
    Object.assign(plans.get(name), { timeoutMs: seconds && seconds * 1000, maxAttempts: 3 });
    return { name, timeout: seconds && { seconds }, onTimeout };
  };

  const makers = {
    step(chain, name) {
      const options = { maxAttempts: roll.int(1, 5), timeout: { seconds: roll.pick([5, 20, 60, 400]) } };
      plans.set(name, { kind: 'step', ...options });
      return chain.step(name, counted(name), options);
    },
    delay(chain, name) {
      const seconds = roll.pick([0.5, 3, 40, 200, 901]);
      plans.set(name, { kind: 'delay', ms: seconds * 1000 });
      return chain.delay({ seconds }, { name });
    },
    signal(chain, name) {
      plans.set(name, { kind: 'signal' });
      return chain.waitForSignal(roll.pick(SIGNALS), patience(name));
    },
    workflows(chain, name) {
      const quorum = roll.pick(['all', 'any']);
      plans.set(name, { kind: 'workflows', quorum });
      return chain.waitForWorkflows(({ others }) => others, { ...patience(name), quorum, as: '_seen' });
    },
  };
  const KINDS = ['step', 'step', 'step', 'step', 'delay', 'delay', 'signal', 'workflows'];

  const extend = (chain, length) =>
    roll
      .several(length, length, () => roll.pick(KINDS))
      .reduce((built, kind) => makers[kind](built, `${kind}${names++}`), chain);

  const workflows = roll.several(1, 2, (index) => {
    const name = `flow${index}`;
    let chain = extend(workflow(name), roll.pick([1, 2, 3, 4, 6, 14]))
      .onDeadline(handler)
      .onCancel(handler);
    const leads = [1, 20, 250].filter(() => roll.chance(0.2));
    for (const seconds of leads) chain = chain.beforeDeadline({ seconds }, handler);
    const seconds = roll.pick([undefined, 2, 6, 30, 90, 300, 1200, 30_000]);
    const whileWaiting = seconds ? roll.pick(['defer', 'defer', 'stop-clock', 'expire']) : 'defer';
    plans.set(name, { withinMs: seconds && seconds * 1000, whileWaiting, leads });
    return seconds ? chain.mustCompleteWithin({ seconds }, { whileWaiting }) : chain;
  });
  return { workflows, plans };
}
