import { DAY, MINUTE } from '../../shared/core/time.js';
import { sleepUntil } from '../../shared/runtime/ports.js';
import { World } from '../../shared/testing/world.js';
import { createCatalog } from '../../shared/workflow/catalog.js';
import { dice } from './dice.js';
import { Faults } from './faults.js';
import { Observer } from './observer.js';
import { scheduleUsers } from './users.js';
import { checkEnd, checkSwept } from './verdict.js';
import { generateWorkflows } from './workflows.js';

const START = Date.UTC(2030, 0);
const STORM_MS = 10 * MINUTE;

/** One made-up deployment: a storm of faults, then a calm with the sweeper alone, then as long as it takes. */
export async function simulate(seed, print?) {
  const roll = dice(seed);
  const { workflows, roots, plans } = generateWorkflows(roll, (ms) =>
    sleepUntil(world.clock, world.clock.now() + ms),
  );
  const trace =
    print && ((text) => print(`${((world.clock.now() - START) / 1000).toFixed(3).padStart(10)} ${text}`));
  const observer = new Observer(plans, trace);
  const connect = (host) => faults.around(observer.around(world.ports, host), host);
  let processes = 0;
  const world = new World({
    catalog: createCatalog(workflows),
    start: START,
    seed,
    intercept: (_ports, process) => connect({ name: `lambda${processes++}`, process }),
  });
  const faults = new Faults(roll, world);
  const simulation = { roll, world, faults, observer, roots, plans, connect };
  simulation.sent = scheduleUsers(simulation, STORM_MS);

  await world.runUntil(START + STORM_MS);
  faults.isActive = false;
  world.hasRunners = roll.chance(0.5);
  await world.runUntil(START + STORM_MS + 3 * MINUTE);
  checkSwept(simulation, START + STORM_MS);

  world.hasRunners = true;
  await world.runUntil(START + STORM_MS + 30 * MINUTE);
  // A run that is stuck but still due would be swept for ever, so from here on the invocations are counted.
  processes = 0;
  await world.runUntil(START + 30 * DAY, () => processes > 5000);
  await checkEnd(simulation);

  const events = [...observer.runs.values()].flatMap(({ entries }) => entries.map(({ event }) => event));
  return { violations: observer.violations, faults: faults.counts, events };
}

/** Runs consecutive seeds, and adds up what happened in them. */
export async function simulateMany(first, count, onFailure) {
  const totals = { faults: {}, events: {} };
  const add = (tally, key, amount) => (tally[key] = (tally[key] ?? 0) + amount);
  for (let seed = first; seed < first + count; seed++) {
    try {
      const { violations, faults, events } = await simulate(seed);
      if (violations.length > 0) onFailure(`seed ${seed}: ${violations[0]}`);
      for (const [fault, times] of Object.entries(faults)) add(totals.faults, fault, times);
      for (const event of events) add(totals.events, event, 1);
    } catch (error) {
      // A broken engine can trip the checker itself. That is a failure of this seed, and the others still run.
      onFailure(`seed ${seed}: the simulation threw ${error}`);
    }
  }
  return totals;
}
