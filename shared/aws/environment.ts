/** The variables by which the construct tells a function where its engine is. */
export const ENV = {
  runsTable: 'CURFEW_RUNS_TABLE',
  historyTable: 'CURFEW_HISTORY_TABLE',
  queueUrl: 'CURFEW_QUEUE_URL',
  deadLetterQueueUrl: 'CURFEW_DEAD_LETTER_QUEUE_URL',
  retentionDays: 'CURFEW_RETENTION_DAYS',
  /** The metrics' dimension. Without it, there are no metrics. */
  metricsName: 'CURFEW_METRICS_NAME',
} as const;
