import { setTimeout as sleep } from 'node:timers/promises';
import { App } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { CurfewStack } from '../../infra/stack.js';
import { METRICS, withMetrics } from '../../shared/aws/metrics.js';
import { median, waitUntil, withEngine } from './harness.js';
import { meter } from './meter.js';
import { standard, STEPS } from './workflows.js';

/** List prices in us-east-1, in dollars, at second hand. */
const PRICE = {
  writeUnit: 0.625e-6,
  readUnit: 0.125e-6,
  sqsRequest: 0.4e-6,
  invocation: 0.2e-6,
  gbSecond: 0.0000133334,
  logByte: 0.5 / 2 ** 30,
  metric: 0.3,
  alarm: 0.1,
  dashboard: 3,
};

/** What is assumed of AWS. */
const MEMORY_GB = 0.5;
const STEP_MS = 10;
const CALL_MS = 10;
const EMPTY_POLLS_A_MINUTE = 5 * 3;
const MINUTES_A_MONTH = 730 * 60;

const lambda = (invocations, ms) => invocations * PRICE.invocation + (ms / 1000) * MEMORY_GB * PRICE.gbSecond;
const dynamodb = ({ writeUnits, readUnits }) => writeUnits * PRICE.writeUnit + readUnits * PRICE.readUnit;
const logBytes = (lines) =>
  lines.reduce(
    (sum, line) => sum + JSON.stringify(withMetrics(line, 'Curfew/Curfew', Date.now())).length + 1,
    0,
  );

/** What one standard run uses, unbatched. */
export function standardRun(runs) {
  return withEngine([standard], async ({ connection, dispatch, lines, completed, startRunners }) => {
    const usage = meter(connection);
    const runners = startRunners({ batchSize: 1 });
    for (let run = 0; run < runs; run++) await dispatch('standard');
    await waitUntil(() => completed() === runs);
    await runners.idle();
    const totals = Object.entries({ ...usage, logBytes: logBytes(lines) });
    return {
      ...Object.fromEntries(totals.map(([name, total]) => [name, total / runs])),
      largestRow: usage.largestRow,
    };
  });
}

export async function cost() {
  const run = await standardRun(50);
  // Every call but the sender's is counted as time in the Lambda.
  const ms = STEPS * STEP_MS + (run.dynamodbCalls + run.sqsCalls - 1) * CALL_MS;
  return {
    write_units_per_run: run.writeUnits,
    largest_row_bytes: run.largestRow,
    sqs_requests_per_run: run.sqsCalls,
    invocations_per_run: run.batches,
    usd_per_million_runs: 1e6 * (dynamodb(run) + run.sqsCalls * PRICE.sqsRequest + lambda(run.batches, ms)),
    logs_usd_per_million_runs: 1e6 * run.logBytes * PRICE.logByte,
    metrics_usd_per_month: Object.keys(METRICS).length * PRICE.metric,
  };
}

export async function idle() {
  const SWEEPS = 21;
  const { usage, ms, lines } = await withEngine([standard], async ({ connection, sweep, lines }) => {
    const usage = meter(connection);
    connection.dynamodb.middlewareStack.add((next) => (args) => sleep(CALL_MS).then(() => next(args)), {
      step: 'initialize',
    });
    for (let count = 0; count < SWEEPS; count++) await sweep().then(() => sleep(2));
    return { usage, ms: median(lines.map((line) => line.duration_ms)), lines };
  });
  const sweep = (dynamodb(usage) + logBytes(lines) * PRICE.logByte) / SWEEPS + lambda(1, ms);

  const template = Template.fromStack(new CurfewStack(new App(), 'Curfew'));
  const count = (type) => Object.keys(template.findResources(`AWS::CloudWatch::${type}`)).length;
  return {
    idle_usd_per_month: MINUTES_A_MONTH * (sweep + EMPTY_POLLS_A_MINUTE * PRICE.sqsRequest),
    idle_metrics_usd_per_month:
      Object.values(METRICS).filter(({ event }) => event === 'sweep_finished').length * PRICE.metric,
    alarms_usd_per_month: count('Alarm') * PRICE.alarm,
    dashboard_usd_per_month: count('Dashboard') * PRICE.dashboard,
  };
}
