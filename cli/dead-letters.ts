import { ChangeMessageVisibilityCommand, DeleteMessageCommand } from '@aws-sdk/client-sqs';
import pMap from 'p-map';
import type { Connection } from '../shared/aws/connection.js';
import { SqsQueue } from '../shared/aws/sqs-queue.js';
import { receive, type Received } from '../shared/aws/sqs-receive.js';
import { originOf, withOrigin, type Origin } from '../shared/messages/origin.js';

export interface DeadLetter extends Origin {
  message: Received;
  discard(): Promise<void>;
  /** Sends it to the step queue again, with its first id and send time. */
  redrive(): Promise<void>;
}

/** SQS can't be read without hiding what is read, so the letters are lent to `use`, and then shown again. */
export async function withDeadLetters<T>(
  connection: Required<Connection>,
  limit: number,
  use: (letters: DeadLetter[]) => Promise<T> | T,
): Promise<T> {
  const { sqs, deadLetterQueueUrl: QueueUrl } = connection;
  const held = new Map<string, Received>();

  const toLetter = (message: Received): DeadLetter => {
    const origin = originOf(message);
    const discard = async (): Promise<void> => {
      await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle: message.receiptHandle }));
      held.delete(message.messageId);
    };
    const redrive = async (): Promise<void> => {
      await new SqsQueue(sqs, connection).send([
        withOrigin(message, { id: origin.id, sentAt: origin.sentAt }),
      ]);
      await discard();
    };
    return { ...origin, message, discard, redrive };
  };

  try {
    // All are read first, so one that is redriven and rejected again can't come round twice.
    while (held.size < limit) {
      const MaxNumberOfMessages = Math.min(10, limit - held.size);
      const messages = await receive(sqs, {
        QueueUrl,
        MaxNumberOfMessages,
        VisibilityTimeout: 300,
        WaitTimeSeconds: 1,
      });
      if (messages.length === 0) break;
      for (const message of messages) held.set(message.messageId, message);
    }
    return await use([...held.values()].map(toLetter).sort((a, b) => a.sentAt - b.sentAt));
  } finally {
    const show = ({ receiptHandle: ReceiptHandle }: Received): Promise<unknown> =>
      sqs.send(new ChangeMessageVisibilityCommand({ QueueUrl, ReceiptHandle, VisibilityTimeout: 0 }));
    await pMap(held.values(), show, { concurrency: 16 });
  }
}
