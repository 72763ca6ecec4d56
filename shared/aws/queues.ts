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

/** Left alone, a message that failed would stay hidden for the whole visibility timeout. */
export const redeliverySeconds = (receiveCount: number): number => Math.min(2 * 3 ** (receiveCount - 1), 900);

/** What SQS itself enforces, and so what its stand-ins must. */
export const SQS_LIMITS = { delaySeconds: 900, messageBytes: 1024 * 1024, attributes: 10 } as const;
export const INVALID_BODY = /[^\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/u;
