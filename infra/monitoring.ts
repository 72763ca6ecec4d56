import { Duration } from 'aws-cdk-lib';
import {
  Alarm,
  AlarmStatusWidget,
  ComparisonOperator,
  Dashboard,
  GraphWidget,
  LogQueryWidget,
  Metric,
  TreatMissingData,
  type IAlarm,
  type CreateAlarmOptions,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { CfnQueryDefinition, type ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { DIMENSION, NAMESPACE, type MetricName } from '../shared/aws/metrics.js';
import { RUNNER_TIMEOUT_MS } from '../shared/core/budgets.js';
import { SECOND } from '../shared/core/time.js';
import { WRITER_REACH_MS } from '../shared/runtime/timers.js';
import type { Storage } from './storage.js';

export interface MonitoringProps extends Storage {
  engineName: string;
  logGroup: ILogGroup;
  alarmTopic?: ITopic;
}

const DEADLINE_EVENTS = [
  'fields @timestamp, event, workflow, workflow_id, step, deadline_at, late_ms, detected_by, error',
  'filter event like /deadline/',
  'sort @timestamp desc',
];
const ONE_RUN = [
  'fields @timestamp, event, step, error, message',
  "filter workflow_id = 'PUT THE ID HERE'",
  'sort @timestamp asc',
];

const period = Duration.minutes(1);

/** Alarms, a dashboard and saved queries. */
export class Monitoring extends Construct {
  constructor(
    scope: Construct,
    id: string,
    private readonly props: MonitoringProps,
  ) {
    super(scope, id);
    this.#addDashboard(this.#addAlarms());
    this.#saveQuery('DeadlineEvents', 'Deadline events', DEADLINE_EVENTS);
    this.#saveQuery('OneRun', 'One run', ONE_RUN);
  }

  #addAlarms(): IAlarm[] {
    const { queue, deadLetterQueue } = this.props;
    return [
      this.#alarm('DeadlineMissed', 'A run missed its deadline.', this.#metric('DeadlinesMissed')),
      this.#alarm('CompensationFailed', 'A step could not be undone.', this.#metric('CompensationsFailed')),
      this.#alarm(
        'DeadLetters',
        'The dead-letter queue has messages.',
        deadLetterQueue.metricApproximateNumberOfMessagesVisible({ period }),
      ),
      this.#alarm(
        'QueueIsOld',
        'Messages are waiting too long for a runner.',
        queue.metricApproximateAgeOfOldestMessage({ period }),
        {
          // A healthy message can be this old: delayed as a timer, and then held for a whole invocation.
          threshold: (WRITER_REACH_MS + RUNNER_TIMEOUT_MS) / SECOND,
        },
      ),
      this.#alarm('SweeperIsSilent', 'No sweep has finished for five minutes.', this.#metric('Sweeps'), {
        comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
        evaluationPeriods: 5,
        treatMissingData: TreatMissingData.BREACHING,
      }),
    ];
  }

  #alarm(id: string, meaning: string, metric: Metric, options: Partial<CreateAlarmOptions> = {}): IAlarm {
    const alarmName = `Curfew/${this.props.engineName}/${id}`;
    const alarm = metric.createAlarm(this, id, {
      alarmName,
      alarmDescription: `${meaning} See ${id} in Curfew's runbook, docs/runbook.md.`,
      threshold: 1,
      evaluationPeriods: 1,
      treatMissingData: TreatMissingData.NOT_BREACHING,
      ...options,
    });
    if (this.props.alarmTopic) alarm.addAlarmAction(new SnsAction(this.props.alarmTopic));
    // By name, so the dashboard needs no attribute of the alarm, which the rehearsal's emulator lacks.
    return Alarm.fromAlarmName(this, `${id}ByName`, alarmName);
  }

  #addDashboard(alarms: IAlarm[]): void {
    const { queue, deadLetterQueue, logGroup } = this.props;
    const graph = (title: string, left: Metric[], right: Metric[] = []): GraphWidget =>
      new GraphWidget({ title, left, right, width: 8 });
    const spread = (name: MetricName): Metric[] =>
      ['p50', 'p99', 'Maximum'].map((statistic) => this.#metric(name, statistic).with({ label: statistic }));
    const outcomes = [
      'RunsCompleted',
      'RunsFailed',
      'RunsCancelled',
      'DeadlinesMissed',
      'CompensationsFailed',
    ] as const;

    new Dashboard(this, 'Dashboard', {
      widgets: [
        [new AlarmStatusWidget({ alarms, width: 24 })],
        [
          graph(
            'Outcomes',
            outcomes.map((name) => this.#metric(name)),
          ),
          graph('Share of the deadline used', spread('DeadlineUsed')),
          graph('How late expiries were', spread('Lateness')),
        ],
        [
          graph('Paused or waiting past the deadline', [this.#metric('OverdueWaitingRuns', 'Maximum')]),
          graph(
            'Step queue',
            [queue.metricApproximateNumberOfMessagesVisible({ period })],
            [queue.metricApproximateAgeOfOldestMessage({ period })],
          ),
          graph('Dead letters', [deadLetterQueue.metricApproximateNumberOfMessagesVisible({ period })]),
        ],
        [
          new LogQueryWidget({
            title: 'Deadline events',
            logGroupNames: [logGroup.logGroupName],
            queryLines: DEADLINE_EVENTS,
            width: 24,
          }),
        ],
      ],
    });
  }

  #saveQuery(id: string, title: string, lines: string[]): void {
    new CfnQueryDefinition(this, id, {
      name: `Curfew/${this.props.engineName}/${title}`,
      logGroupNames: [this.props.logGroup.logGroupName],
      queryString: lines.join('\n| '),
    });
  }

  #metric(metricName: MetricName, statistic = 'Sum'): Metric {
    return new Metric({
      namespace: NAMESPACE,
      metricName,
      dimensionsMap: { [DIMENSION]: this.props.engineName },
      statistic,
      period,
    });
  }
}
