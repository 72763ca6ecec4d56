import { clientOn } from '../../shared/client/client.js';
import { CurfewError } from '../../shared/index.js';
import { SIGNALS } from './workflows.js';

/** Schedules what services and operators do, and gives a record of what the engine accepted from them. */
export function scheduleUsers({ roll, world, faults, observer, roots, plans, connect }, spanMs) {
  const sent = { dispatches: [], signals: [] };
  const ids = roll.several(1, 4, (index) => `run${index}`);
  const start = world.clock.now();
  const sometime = (act, within = roll.pick([3000, 60_000, spanMs])) =>
    world.clock.alarm(start + roll.int(0, within), act);
  const send = (message) => faults.send({ body: JSON.stringify(message) });
  const asClient = (act, host = { name: 'client' }) =>
    void act(clientOn(connect(host), world.newId), host).catch((error) => {
      observer.check(
        error instanceof CurfewError || error.message.includes('injected'),
        'no fault but those injected',
        { id: '' },
        error.stack,
      );
    });

  for (const id of ids) {
    const flow = roll.pick(roots);
    const others = [...ids, 'nobody'].filter(
      (other) => other !== id && roll.chance(other === 'nobody' ? 0.05 : 0.6),
    );
    const input = { others: others.length > 0 ? others : [id === 'run0' ? 'run1' : 'run0'] };
    const seconds = roll.chance(0.2) ? roll.pick([-5, 3, 200]) : undefined;
    const deadline = seconds && (seconds > 0 ? { seconds } : new Date(start + seconds * 1000));
    const byMessage = () => {
      const { sentAt } = send({ type: 'dispatch', workflow: flow.name, workflow_id: id, input, deadline });
      const withinMs = seconds ? seconds * 1000 : plans.get(flow.name).withinMs;
      sent.dispatches.push({
        id,
        byMessage: true,
        deadlineAt: withinMs && (withinMs > 0 ? sentAt : start) + withinMs,
      });
    };
    const byClient = () =>
      asClient((client) =>
        client.dispatch(flow, input, { workflowId: id, deadline }).then(() => sent.dispatches.push({ id })),
      );
    sometime(roll.pick([byMessage, byClient]), roll.pick([0, 3000, 60_000]));
  }

  roll.several(0, 8, (index) => {
    const [id, signal, key] = [roll.pick(ids), roll.pick(SIGNALS), `got_${index}`];
    const accepted = () => sent.signals.push({ id, key });
    const byMessage = () =>
      accepted(send({ type: 'signal', workflow_id: id, signal, payload: { [key]: true } }));
    sometime(
      roll.pick([
        byMessage,
        () => asClient((client) => client.signal(id, signal, { [key]: true }).then(accepted)),
      ]),
    );
  });

  const anyRun = () => roll.pick(roll.chance(0.2) ? [...ids, ...observer.runs.keys()] : ids);
  const operations = [
    (client, id) => client.pause(id),
    (client, id) => client.resume(id),
    (client, id) => client.resume(id),
    (client, id) => client.retry(id),
    (client, id) => client.retry(id),
    (client, id, host) => client.cancel(id).then(() => host.isHarmed || observer.cancelled.add(id)),
    (client, id) => client.retry(id, { extendBy: { seconds: roll.pick([1, 60, 2000]) } }),
    (client, id) => client.extendDeadline(id, { seconds: roll.pick([1, 60, 2000]) }),
  ];
  roll.several(0, 10, () =>
    sometime(() => asClient((client, host) => roll.pick(operations)(client, anyRun(), host))),
  );

  roll.several(0, 2, () => sometime(() => send({ type: 'wake', version: 1, workflow_id: roll.pick(ids) })));
  roll.several(0, 3, () => sometime(() => roll.several(1, 2, () => world.invokeSweeper())));
  if (roll.chance(0.2)) roll.several(1, 3, () => sometime(() => (world.hasRunners = !world.hasRunners)));
  return sent;
}
