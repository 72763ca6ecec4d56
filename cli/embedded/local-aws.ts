import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { SQSClient } from '@aws-sdk/client-sqs';
import type { Connection } from '../../shared/aws/connection.js';

export const LOOPBACK = '127.0.0.1';

export const LOCAL_TABLES = { runsTable: 'curfew-runs', historyTable: 'curfew-history' };

export interface Service {
  endpoint: string;
  close(): Promise<void>;
}

/** Where the embedded services are. It is what `dev_ready` announces. */
export interface LocalAddress {
  queueUrl: string;
  deadLetterQueueUrl: string;
  sqsEndpoint: string;
  dynamodbEndpoint: string;
}

/** Everything is explicit, so the SDK never goes looking for a region, credentials or a metadata service. */
const configFor = (endpoint: string) =>
  ({
    endpoint,
    region: 'us-east-1',
    credentials: { accessKeyId: 'local', secretAccessKey: 'local' },
    defaultsMode: 'standard',
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
  }) as const;

export const localDynamoDb = (endpoint: string): DynamoDBClient => new DynamoDBClient(configFor(endpoint));

export const localSqs = (endpoint: string): SQSClient =>
  new SQSClient({ ...configFor(endpoint), useQueueUrlAsEndpoint: false });

export function connectLocally({
  queueUrl,
  deadLetterQueueUrl,
  sqsEndpoint,
  dynamodbEndpoint,
}: LocalAddress): Required<Connection> {
  return {
    ...LOCAL_TABLES,
    queueUrl,
    deadLetterQueueUrl,
    dynamodb: localDynamoDb(dynamodbEndpoint),
    sqs: localSqs(sqsEndpoint),
  };
}
