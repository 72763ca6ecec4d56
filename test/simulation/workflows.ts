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
  const behave = async () => {
    if (roll.chance(0.5)) await sleep(roll.pick([5, 300, 4000, 25_000]));
    if (roll.chance(0.02)) await new Promise(() => undefined);
    if (roll.chance(0.1)) throw new Error('flaky');
    if (roll.chance(0.02)) throw new NonRetryableError('broken');
  };

  const makers = {
    step(chain, name) {
      const options = { maxAttempts: roll.int(1, 5), timeout: { seconds: roll.pick([5, 20, 60, 400]) } };
      plans.set(name, { kind: 'step', ...options });
      const run = async (state) => {
        await behave();
        return { [name]: (state[name] ?? 0) + 1 };
      };
      return chain.step(name, run, options);
    },
    delay(chain, name) {
      const seconds = roll.pick([0.5, 3, 40, 200, 901]);
      plans.set(name, { kind: 'delay', ms: seconds * 1000 });
      return chain.delay({ seconds }, { name });
    },
    signal(chain, name) {
      plans.set(name, { kind: 'signal' });
      return chain.waitForSignal(roll.pick(SIGNALS), { name });
    },
    workflows(chain, name) {
      const quorum = roll.pick(['all', 'any']);
      plans.set(name, { kind: 'workflows', quorum });
      return chain.waitForWorkflows(({ others }) => others, { name, quorum, as: '_seen' });
    },
  };
  const KINDS = ['step', 'step', 'step', 'step', 'delay', 'delay', 'signal', 'workflows'];

  const extend = (chain, length) =>
    roll
      .several(length, length, () => roll.pick(KINDS))
      .reduce((built, kind) => makers[kind](built, `${kind}${names++}`), chain);

  const workflows = roll.several(1, 2, (index) => {
    const name = `flow${index}`;
    const chain = extend(workflow(name), roll.pick([1, 2, 3, 4, 6, 14]))
      .onDeadline(behave)
      .onCancel(behave);
    const seconds = roll.pick([undefined, 2, 6, 30, 90, 300, 1200, 30_000]);
    plans.set(name, { withinMs: seconds && seconds * 1000 });
    return seconds ? chain.mustCompleteWithin({ seconds }) : chain;
  });
  return { workflows, plans };
}
