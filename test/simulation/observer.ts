import { isFinished, isWaiting } from '../../shared/core/status.js';
import { checkCompensation, checkFamilyWrite, deadlineOver } from './family.js';

/** Watches every write and every call to user code, and checks the invariants that hold at each moment. */
export class Observer {
  /** By run id: its latest row, all of its history, and the calls made for it. */
  runs = new Map();
  violations = [];
  /** The runs for which a client's `cancel` has returned, with no fault on the way. */
  cancelled = new Set();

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
        ((before.status === 'failed' || run.parent?.group) && has('workflow_retried')),
      'an ending is final',
    );
    if (before) this.#checkDeadline(before, run, fresh, check);
    check(run.deleteAt === undefined || isFinished(run), 'only a finished run has a TTL');
    if (run.lease && run.lease.id !== before?.lease?.id)
      check(run.status === 'running' || run.undone, 'only a running run starts a step');
    if (run.phase.kind === 'delay') check(!run.status.startsWith('waiting'), 'a delay is running');

    for (const entry of fresh) {
      const plan = this.plans.get(entry.step);
      if (entry.event === 'workflow_completed')
        check(entry.at < deadlineOver(this, run), 'no run completes late');
      if (entry.event === 'wait_ended' && plan.kind === 'delay')
        check(entry.durationMs >= plan.ms, 'no delay ends early');
      if (entry.event === 'step_failed') check(entry.attempt <= plan.maxAttempts, 'attempts are capped');
      if (entry.event === 'workflow_failed' && !/^Its parent/.test(entry.error))
        check(entry.at < (run.deadlineAt ?? Infinity), 'a late run fails by its deadline', entry.error);
      if (entry.event === 'step_completed') {
        const call = seen.calls.findLast(({ kind }) => kind === 'step');
        check(call?.host === host && call.name === entry.step, 'only the lease holder commits');
        if (call) call.isCommitted = true;
      }
      if (entry.event === 'workflow_deadline_exceeded' && run.parent?.directive.order === 'expire') {
        const { entries } = this.runs.get(run.parent.id);
        check(
          entries.some(({ event }) => event === entry.event),
          'no child expires before its parent',
        );
      } else if (entry.event === 'workflow_deadline_exceeded') {
        check(now >= run.deadlineAt && host.process, 'no run expires early, or by a client');
        const hasWoken =
          !before ||
          before.status === 'running' ||
          has('wait_ended') ||
          has('wait_timed_out') ||
          (run.parent && run.parent.directive.seq !== before.parent.directive.seq);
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
    checkFamilyWrite(this, before, run, fresh);
  }

  #checkDeadline(before, run, fresh, check) {
    const extensions = fresh.filter(({ event }) => event === 'workflow_deadline_extended');
    const [was, is] = [before, run].map(({ deadlineAt, stopped }) => deadlineAt ?? stopped?.deadlineAt);
    check(!(is < was), 'the deadline moves only later');
    check(
      !run.stopped || (this.plans.get(run.workflow).whileWaiting === 'stop-clock' && isWaiting(run)),
      'only a waiting run has its clock stopped',
    );
    if (extensions.length > 0 || before.phase.kind === 'unborn') return;
    // A write can take a while to land, so its own entries say when it was worked out.
    const waited =
      before.stopped && before.stopped.since !== run.stopped?.since
        ? Math.max(0, fresh[0].at - before.stopped.since)
        : 0;
    check(is === (was && was + waited), 'the deadline moves only when extended, or by the time waited');
  }

  #onCall({ id, kind, name, state, ctx }, host, now) {
    const { run, entries, calls } = this.runs.get(id);
    const check = (holds, invariant) => this.check(holds, invariant, run, name);
    const count = (event, step?) =>
      entries.filter((entry) => entry.event === event && (!step || entry.step === step)).length;
    const call = { kind, name, key: ctx.idempotencyKey, host };
    this.trace?.(`${host.name} called ${run.id} ${name} attempt ${ctx.attempt}`);

    if (kind === 'step') {
      const last = entries.findLastIndex(({ event, step }) => event === 'step_completed' && step === name);
      const isFirst = last < 0 || entries.slice(last).some(({ event }) => event === 'loop_repeated');
      check(isFirst && (state[name] ?? 0) === count('step_completed', name), 'no committed step runs again');
      check(now < deadlineOver(this, run), 'no step starts late');
      const same = calls.filter((other) => other.name === name);
      const done = same.findLastIndex(({ isCommitted }) => isCommitted);
      check(
        same.every(({ key }, index) => (key === call.key) === index > done),
        'a step keeps its idempotency key, for one iteration',
      );
    } else if (kind === 'compensation') {
      check(
        isFinished(run) && ctx.remainingMs() === Infinity,
        'undoing comes after the end, free of the deadline',
      );
      checkCompensation(this, run, name);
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
