import { sleepUntil } from '../../shared/runtime/ports.js';

export const MAX_SKEW_MS = 3000;
const MAX_INDEX_LAG_MS = 100_000;
/** Of each fault. Unchecked, repeats of a requeued signal would multiply on every trip. */
const MAX_STRIKES = 40;

/** Gets between each process and the world. Each seed has its own mix, since some bugs hide when everything fails. */
export class Faults {
  isActive = true;
  counts = {};
  #rates;
  /** Old index entries, which a stale read may still return. */
  #ghosts = [];
  #writtenAt = new Map();

  constructor(roll, world) {
    this.roll = roll;
    this.world = world;
    const rate = (...rates) => roll.pick([0, ...rates]);
    this.#rates = {
      kill: rate(0.005, 0.04),
      throttle: rate(0.02, 0.2),
      lostReply: rate(0.02, 0.2),
      lateWrite: rate(0.02),
      freeze: rate(0.005, 0.03),
      drop: rate(0.2, 1),
      repeat: rate(0.1, 0.5),
      delay: rate(0.1, 0.5),
      staleIndex: rate(0.5),
      skew: rate(1),
    };
  }

  strikes(fault) {
    const strikes =
      this.isActive && (this.counts[fault] ?? 0) < MAX_STRIKES && this.roll.chance(this.#rates[fault]);
    if (strikes) this.counts[fault] = (this.counts[fault] ?? 0) + 1;
    return strikes;
  }

  /** `host` learns its skew, and whether any fault has touched it. */
  around(ports, host) {
    const { store, clock } = ports;
    host.skew = this.strikes('skew') ? this.roll.int(-MAX_SKEW_MS, MAX_SKEW_MS) : 0;
    const remote =
      (call) =>
      (...args) =>
        this.#remoteCall(host, () => call(...args));
    const methods = ['read', 'filePage', 'readPages', 'retainPages', 'readHeartbeat', 'writeHeartbeat'];
    return {
      ...ports,
      clock: {
        now: () => clock.now() + host.skew,
        alarm: (at, callback) => clock.alarm(at - host.skew, callback),
      },
      store: {
        ...Object.fromEntries(methods.map((name) => [name, remote((...args) => store[name](...args))])),
        write: remote((run) => {
          this.#ghosts.push({ id: run.id, at: run.dueAt ?? run.deadlineAt, since: clock.now() });
          this.#writtenAt.set(run.id, clock.now());
          return store.write(run);
        }),
        byStatus: (status, range) => this.#index(host, store.byStatus(status, range), range),
        byDueTime: (range) => this.#index(host, store.byDueTime(range), range),
        scan: (status) => store.scan(status),
      },
      queue: {
        send: remote(async (messages) => messages.forEach((message) => this.send(message))),
        deadLetter: remote((message) => ports.queue.deadLetter(message)),
      },
    };
  }

  /** Only the engine's own hints may be lost. Any message may be late, and so out of order, or come twice. */
  send(outgoing) {
    const { queue } = this.world;
    if (outgoing.body.includes('"wake"') && this.strikes('drop')) return undefined;
    const extra = this.strikes('delay') ? this.roll.int(1, 90) : 0;
    const message = queue.enqueue({ ...outgoing, delaySeconds: (outgoing.delaySeconds ?? 0) + extra });
    if (this.strikes('repeat')) queue.show(message, this.roll.pick([0, 0, 1, 30, 200]));
    return message;
  }

  async #remoteCall(host, call) {
    const harms = (fault) => this.strikes(fault) && (host.isHarmed = true);
    await this.#travel(host, harms);
    if (harms('throttle')) throw new Error('injected: throttled');
    if (harms('lateWrite')) {
      void this.#sleep(this.roll.int(1, 20_000)).then(call);
      throw new Error('injected: timed out, and still on its way');
    }
    const result = await call();
    await this.#travel(host, harms);
    if (!harms('lostReply')) return result;
    // The SDK may try again by itself, and a write then fails its own condition.
    if (this.roll.chance(0.5)) return call();
    throw new Error('injected: reply lost');
  }

  async #travel(host, harms) {
    if (this.isActive && this.roll.chance(0.4))
      await this.#sleep(this.roll.pick([1, 1, 3, 3, 20, 200, 2500]));
    if (harms('freeze')) await this.#sleep(this.roll.pick([6000, 40_000, 100_000, 500_000]));
    if (host.process && harms('kill')) host.process.kill();
    if (host.process?.isDead) await new Promise(() => undefined);
  }

  async *#index(host, hints, { from = -Infinity, to = Infinity }) {
    await this.#remoteCall(host, () => undefined);
    const asOf = this.strikes('staleIndex')
      ? this.world.clock.now() - this.roll.int(0, MAX_INDEX_LAG_MS)
      : Infinity;
    for await (const hint of hints) if (!(this.#writtenAt.get(hint.id) > asOf)) yield hint;
    if (asOf !== Infinity)
      yield* this.#ghosts.filter(({ at, since }) => since < asOf && at >= from && at <= to).slice(-3);
  }

  #sleep(ms) {
    return sleepUntil(this.world.clock, this.world.clock.now() + ms);
  }
}
