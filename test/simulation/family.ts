import { isDeepStrictEqual } from 'node:util';
import { isFinished } from '../../shared/core/status.js';

/** The invariants that span a parent's row and its children's. */

const parentOf = (observer, run) => run.parent && observer.runs.get(run.parent.id).run;
const lineage = (observer, run) => (run ? [run, ...lineage(observer, parentOf(observer, run))] : []);
const childrenOf = (observer, { id }) =>
  [...observer.runs.values()].map(({ run }) => run).filter(({ parent }) => parent?.id === id);
const isDismissed = ({ parent }) => parent?.directive.order === 'dismiss';

/** From the rows of its ancestors, not from its own copy. */
export const deadlineOver = (observer, run) =>
  Math.min(...lineage(observer, run).map(({ deadlineAt }) => deadlineAt ?? Infinity));

/** The children of one fan, looking through its groups. */
const broodOf = (observer, parent, fan) =>
  childrenOf(observer, parent)
    .filter((child) => child.parent.fan === fan)
    .flatMap((child) => (child.parent.group ? childrenOf(observer, child) : [child]));

const fansOf = (observer, run) =>
  observer.runs.get(run.id).entries.filter(({ event }) => event === 'children_started');

export function checkFamilyWrite(observer, before, run, fresh) {
  const check = (holds, invariant) => observer.check(holds, invariant, run);
  if (run.parent && run.lease && !run.undone && run.lease.id !== before?.lease?.id) {
    const line = lineage(observer, run);
    const cancelled = line.findIndex(({ id }) => observer.cancelled.has(id));
    check(
      cancelled < 0 || line.slice(0, cancelled).some(isDismissed),
      'no child starts a step once cancel has returned',
    );

    const top = line[1].parent?.group ? line[1] : run;
    const parent = parentOf(observer, top);
    const { step } = fansOf(observer, parent).find(({ seq }) => seq === top.parent.fan);
    const busy = broodOf(observer, parent, top.parent.fan).filter((child) => !isFinished(child));
    check(busy.length <= observer.plans.get(step).concurrency, 'a fan keeps to its concurrency');
  }
  for (const { event, step, seq } of fresh) {
    if (event === 'wait_ended' && observer.plans.get(step).need) checkResults(observer, run, step, seq);
  }
}

function checkResults(observer, run, step, seq) {
  const { kind, count, need } = observer.plans.get(step);
  const held = JSON.parse(run.state)[step];
  const results = kind === 'child' ? [held] : Object.values(held);
  const brood = broodOf(observer, run, fansOf(observer, run).findLast((fan) => fan.seq < seq).seq);
  const indexOf = ({ parent }) => (kind === 'each' ? JSON.parse(parent.scope ?? '{}').index : parent.slot);

  const used = results.flatMap((result, index) => {
    if (result === null) return [];
    const child = brood.find((other) => indexOf(other) === index);
    const { _seen, ...state } = JSON.parse(child?.state ?? '{}');
    const isRight = child?.status === 'completed' && !child.undone && isDeepStrictEqual(result, state);
    observer.check(
      isRight && (kind !== 'each' || result.echo === index * 7),
      "a result is its own child's",
      run,
    );
    return child ? [child] : [];
  });
  observer.check(results.length === count && used.length >= need, 'a fan ends with its quorum', run);
  for (const child of brood) observer.runs.get(child.id).isUsed = used.includes(child);
}

export function checkCompensation(observer, run, name) {
  const { entries } = observer.runs.get(run.id);
  const committed = compensable(observer, entries);
  const next = committed.at(-1 - undone(entries).length);
  const isSettled = (child) =>
    isDismissed(child) ||
    (isFinished(child) && !child.lease && (child.parent.fan < next.seq || child.undo.length === 0));
  if (`${next?.step}:compensate` !== name)
    return observer.check(false, 'undoing goes in reverse order', run, name);
  observer.check(
    childrenOf(observer, run).every(isSettled),
    'children are undone before what came before them',
    run,
  );
}

const compensable = (observer, entries) =>
  entries.filter(({ event, step }) => event === 'step_completed' && observer.plans.get(step).compensate);
const undone = (entries) =>
  entries.filter(({ event }) => ['compensation_completed', 'compensation_failed'].includes(event));

/** Once nothing more will happen. */
export function checkFamilyEnd(observer, { run, entries }, check) {
  const line = lineage(observer, run);
  const isOrphan =
    !isFinished(run) &&
    line.some((other) => isFinished(other) || observer.runs.get(other.id).isUsed === false);
  check(!isOrphan, 'no child outlives its fan');
  if (run.status === 'running') {
    const isHeldUp = childrenOf(observer, run).some((child) => !isFinished(child));
    check(
      isHeldUp && run.deadlineAt === undefined,
      'every run ends or is rightly waiting',
      `${run.step} ${run.phase.kind}`,
    );
  }

  const steps = compensable(observer, entries).map(({ step }) => step);
  const isVoid = line.some(
    (other) =>
      ['failed', 'cancelled'].includes(other.status) ||
      other.undone ||
      observer.runs.get(other.id).isUsed === false,
  );
  check(
    isDeepStrictEqual(
      undone(entries).map(({ step }) => step),
      isVoid ? steps.reverse() : [],
    ),
    'exactly the work that came to nothing is undone',
  );
  const mayYetBeUndone = run.undo.length > 0 && !line.every(isFinished);
  check(!isFinished(run) || (run.deleteAt === undefined) === mayYetBeUndone, 'a finished run gets its TTL');
}
