import { RUNNER_TIMEOUT_MS } from '../core/budgets.js';
import { SECOND } from '../core/time.js';

/** The queues' settings. Both the stack and the embedded services are built from these. */
export const QUEUE = {
  /** AWS asks for six times the function's timeout, so that a throttled batch can be tried again. */
  visibilitySeconds: (6 * RUNNER_TIMEOUT_MS) / SECOND,
  maxReceiveCount: 10,
  batchSize: 10,
  /** A message keeps its first enqueue time in the dead-letter queue, so that queue must keep it longer. */
  retentionDays: 7,
  deadLetterRetentionDays: 14,
} as const;
