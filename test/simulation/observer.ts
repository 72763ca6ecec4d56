import { isFinished, isWaiting } from '../../shared/core/status.js';

/** Watches every write and every call to user code, and checks the invariants that hold at each moment. */
export class Observer {
  /** By run id: its latest row, all of its history, and the calls made for it. */
  runs = new Map();
  violations = [];

  constructor(plans, trace) {
    this.plans = plans;
    this.trace = trace;
  }

  check(holds, invariant, run, detail = '') {
    if (!holds) this.violations.push(`${invariant}: ${run.id} ${detail}`);
  }

  around(ports, host) {
    const store = Object.create(ports.store);
    for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(ports.store))) {
      if (name !== 'firstDue' && name !== 'constructor') store[name] = ports.store[name].bind(ports.store);
    }
    const now = () => ports.clock.now() + host.skew;
    store.write = (run) => {
      const before = ports.store.rows.get(run.id);
      const written = ports.store.write(run);
      if (ports.store.rows.get(run.id) !== before) this.#onWrite(run, host, now());
      return written;
    };
    const invoke = (call) => {
      this.#onCall(call, host, now());
      return ports.invoke(call);
    };
    return { ...ports, store, invoke };
  }

  #onWrite(run, host, now) {
    const seen = this.runs.get(run.id) ?? { entries: [], calls: [], createdAt: now };
    const { run: before, entries } = seen;
    const fresh = run.history.filter(({ seq }) => seq >= entries.length);
    const has = (event) => fresh.some((entry) => entry.event === event);
    const check = (holds, invariant, detail?) => this.check(holds, invariant, run, detail);
    this.trace?.(
      `${host.name} wrote ${run.id} v${run.version} ${run.status} ${run.step} ${run.phase.kind} [${fresh.map(({ event }) => event)}] owes [${run.owed.map(({ kind }) => kind)}]`,
    );

    check(
      run.version === (before?.version ?? 0) + 1 && run.filed + run.history.length >= entries.length,
      'no write is lost',
    );
    check(
      !before ||
        !isFinished(before) ||
        run.status === before.status ||
        (before.status === 'failed' && has('workflow_retried')),
      'an ending is final',
    );
    if (before) this.#checkDeadline(before, run, fresh, check);
    check(run.deleteAt === undefined || isFinished(run), 'only a finished run has a TTL');
    if (run.lease && run.lease.id !== before?.lease?.id)
      check(run.status === 'running', 'only a running run starts a step');
    if (run.phase.kind === 'delay') check(!run.status.startsWith('waiting'), 'a delay is running');

    for (const entry of fresh) {
      const plan = this.plans.get(entry.step);
      if (entry.event === 'workflow_completed')
        check(entry.at < (run.deadlineAt ?? Infinity), 'no run completes late');
      if (entry.event === 'wait_ended' && plan.kind === 'delay')
        check(entry.durationMs >= plan.ms, 'no delay ends early');
      if (entry.event === 'step_failed') check(entry.attempt <= plan.maxAttempts, 'attempts are capped');
      if (entry.event === 'workflow_failed')
        check(entry.at < (run.deadlineAt ?? Infinity), 'a late run fails by its deadline', entry.error);
      if (entry.event === 'step_completed') {
        const call = seen.calls.findLast(({ kind }) => kind === 'step');
        check(call?.host === host && call.name === entry.step, 'only the lease holder commits');
      }
      if (entry.event === 'workflow_deadline_exceeded') {
        check(now >= run.deadlineAt && host.process, 'no run expires early, or by a client');
        const hasWoken = !before || before.status === 'running' || has('wait_ended') || has('wait_timed_out');
        check(
          hasWoken || this.plans.get(run.workflow).whileWaiting === 'expire',
          'a waiting run is left alone',
        );
      }
      if (entry.event === 'wait_timed_out')
        check(entry.durationMs >= plan.timeoutMs, 'no wait times out early');
      if (entry.event === 'workflow_deadline_approaching') {
        const all = [...entries, ...fresh.slice(0, fresh.indexOf(entry) + 1)];
        const given = all
          .slice(all.findLastIndex(({ event }) => event === 'workflow_deadline_extended') + 1)
          .filter(({ event }) => event === entry.event);
        const lead = this.plans.get(run.workflow).leads.at(-given.length);
        check(
          entry.at >= entry.deadlineAt - lead * 1000,
          'a warning comes once for each deadline, and not early',
        );
      }
    }
    entries.push(...fresh);
    this.runs.set(run.id, Object.assign(seen, { run }));
  }

  #checkDeadline(before, run, fresh, check) {
    const extensions = fresh.filter(({ event }) => event === 'workflow_deadline_extended');
    const [was, is] = [before, run].map(({ deadlineAt, stopped }) => deadlineAt ?? stopped?.deadlineAt);
    check(!(is < was), 'the deadline moves only later');
    check(
      !run.stopped || (this.plans.get(run.workflow).whileWaiting === 'stop-clock' && isWaiting(run)),
      'only a waiting run has its clock stopped',
    );
    if (extensions.length > 0) return;
    // A write can take a while to land, so its own entries say when it was worked out.
    const waited =
      before.stopped && before.stopped.since !== run.stopped?.since
        ? Math.max(0, fresh[0].at - before.stopped.since)
        : 0;
    check(is === (was && was + waited), 'the deadline moves only when extended, or by the time waited');
  }

  #onCall({ kind, name, state, ctx }, host, now) {
    const { run, entries, calls } = this.runs.get(ctx.workflowId);
    const check = (holds, invariant) => this.check(holds, invariant, run, name);
    const count = (event, step?) =>
      entries.filter((entry) => entry.event === event && (!step || entry.step === step)).length;
    const call = { kind, name, key: ctx.idempotencyKey, host };
    this.trace?.(`${host.name} called ${run.id} ${name} attempt ${ctx.attempt}`);

    if (kind === 'step') {
      check(count('step_completed', name) === 0 && state[name] === undefined, 'no committed step runs again');
      check(now < (run.deadlineAt ?? Infinity), 'no step starts late');
      check(
        calls.every((other) => other.name !== name || other.key === call.key),
        'a step keeps its idempotency key',
      );
    } else {
      const same = calls.filter((other) => other.name === name);
      const keys = new Set([...same, call].map(({ key }) => key));
      check(keys.size <= count(ENDINGS[name]), 'a handler runs once for each ending');
      const earlier = same.findLast(({ key }) => key === call.key);
      check(
        !earlier || earlier.host.isHarmed || earlier.host.process.isDead || host.isHarmed,
        'a handler repeats only after a fault',
      );
    }
    calls.push(call);
  }
}

export const ENDINGS = {
  onDeadline: 'workflow_deadline_exceeded',
  onCancel: 'workflow_cancelled',
  beforeDeadline: 'workflow_deadline_approaching',
};
