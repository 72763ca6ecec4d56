import { ChangeMessageVisibilityCommand } from '@aws-sdk/client-sqs';
import middy from '@middy/core';
import sqsPartialBatchFailure from '@middy/sqs-partial-batch-failure';
import type { Context, SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import type { Connection } from '../shared/aws/connection.js';
import { redeliverySeconds } from '../shared/aws/queues.js';
import { logFault } from '../shared/runtime/log.js';
import type { Incoming } from '../shared/runtime/ports.js';
import { runBatch } from '../shared/runtime/runner.js';
import { MIDDY_OPTIONS, wire, type HandlerOptions } from './wiring.js';

export type StepRunner = (event: SQSEvent, context: Context) => Promise<SQSBatchResponse>;

export function createStepRunner(options: HandlerOptions): StepRunner {
  const { connection, ports, retentionMs, loadCatalog } = wire(options);

  async function handle({ Records }: SQSEvent, context: Context): Promise<PromiseSettledResult<void>[]> {
    const endsAt = Date.now() + context.getRemainingTimeInMillis();
    const results = await loadCatalog().then(
      (catalog) => runBatch(ports, { catalog, endsAt, retentionMs }, Records.map(toIncoming)),
      (reason: unknown) => {
        logFault(ports, reason, { during: 'load' });
        return Records.map(() => ({ status: 'rejected' as const, reason }));
      },
    );
    const failed = Records.filter((_, index) => results[index]?.status === 'rejected');
    await Promise.allSettled(failed.map((record) => redeliverSoon(connection, record)));
    return results;
  }

  return middy(handle, MIDDY_OPTIONS).use(
    sqsPartialBatchFailure({ logger: () => undefined }),
  ) as unknown as StepRunner;
}

function toIncoming({ messageId, body, attributes, messageAttributes }: SQSRecord): Incoming {
  return {
    messageId,
    body,
    sentAt: Number(attributes.SentTimestamp),
    receiveCount: Number(attributes.ApproximateReceiveCount),
    attributes: messageAttributes,
  };
}

function redeliverSoon(
  { sqs, queueUrl }: Connection,
  { receiptHandle, attributes }: SQSRecord,
): Promise<unknown> {
  const VisibilityTimeout = redeliverySeconds(Number(attributes.ApproximateReceiveCount));
  return sqs.send(
    new ChangeMessageVisibilityCommand({
      QueueUrl: queueUrl,
      ReceiptHandle: receiptHandle,
      VisibilityTimeout,
    }),
  );
}
