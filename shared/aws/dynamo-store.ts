import {
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  ScanCommand,
  UpdateItemCommand,
  type AttributeValue,
  type DynamoDBClient,
  type QueryCommandInput,
  type QueryCommandOutput,
} from '@aws-sdk/client-dynamodb';
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb';
import pMap from 'p-map';
import { mergeSorted } from '../core/merge-sorted.js';
import type { Status } from '../core/status.js';
import type { EpochMs } from '../core/time.js';
import type { Entry } from '../engine/history.js';
import type { Run } from '../engine/run.js';
import type { Heartbeat, Hint, Store, TimeRange } from '../runtime/ports.js';
import {
  FORMAT,
  fromRow,
  historyKey,
  NEVER,
  packEntries,
  toRow,
  ttlOf,
  unpackEntries,
  type Row,
} from './row.js';
import { BY_DUE_TIME, BY_STATUS, SHARDS, TTL_ATTRIBUTE, type IndexDefinition } from './tables.js';

export interface TableNames {
  runsTable: string;
  historyTable: string;
}

type Key = Record<string, AttributeValue>;

/** Every run's key in the history table has a `#`, so this one can't be a run's. */
const HEARTBEAT_KEY = { run: 'sweeper', seq: 0 };
const HINTS_PER_PAGE = 100;

export class DynamoStore implements Store {
  constructor(
    private readonly client: DynamoDBClient,
    private readonly tables: TableNames,
  ) {}

  async read(id: string): Promise<Run | undefined> {
    const row = await this.#get(this.tables.runsTable, { id });
    return row && fromRow(row);
  }

  write(run: Run): Promise<boolean> {
    const isNew = { ConditionExpression: 'attribute_not_exists(id)' };
    const followsStored = {
      ConditionExpression: 'version = :previous',
      ExpressionAttributeValues: marshall({ ':previous': run.version - 1 }),
    };
    const put = { TableName: this.tables.runsTable, Item: marshall(toRow(run)) };
    return conditionHeld(
      this.client.send(new PutItemCommand({ ...put, ...(run.version === 1 ? isNew : followsStored) })),
    );
  }

  byStatus(status: Status, range: TimeRange, order?: 'latest first'): AsyncIterable<Hint> {
    return this.#index(BY_STATUS, `${status}#`, range, order === undefined);
  }

  byDueTime(range: TimeRange): AsyncIterable<Hint> {
    return this.#index(BY_DUE_TIME, '', range, true);
  }

  async *scan(status: Status): AsyncIterable<string> {
    const scan = {
      TableName: this.tables.runsTable,
      ProjectionExpression: 'id',
      FilterExpression: '#status = :status',
      ExpressionAttributeNames: { '#status': 'status' },
      ExpressionAttributeValues: marshall({ ':status': status }),
    };
    for await (const { id } of rowsOf((start) =>
      this.client.send(new ScanCommand({ ...scan, ExclusiveStartKey: start })),
    )) {
      yield id as string;
    }
  }

  async filePage(run: Run, entries: readonly Entry[]): Promise<void> {
    const [first] = entries;
    if (!first) return;
    const page = {
      run: historyKey(run),
      seq: first.seq,
      format: FORMAT,
      entries: packEntries(entries, run.dispatchedAt),
    };
    const put = {
      TableName: this.tables.historyTable,
      Item: marshall(page),
      ConditionExpression: 'attribute_not_exists(seq)',
    };
    await conditionHeld(this.client.send(new PutItemCommand(put)));
  }

  async readPages(run: Run): Promise<Entry[]> {
    const entries: Entry[] = [];
    for await (const page of this.#pages(run)) {
      entries.push(...unpackEntries(page.entries as string, run.dispatchedAt, page.seq as number));
    }
    return entries;
  }

  async retainPages(run: Run, deleteAt: EpochMs | undefined): Promise<void> {
    const ttl = ttlOf(deleteAt);
    const update = {
      TableName: this.tables.historyTable,
      UpdateExpression: `SET version = :version${ttl === undefined ? ' REMOVE #ttl' : ', #ttl = :ttl'}`,
      ConditionExpression: 'attribute_exists(seq) AND (attribute_not_exists(version) OR version < :version)',
      ExpressionAttributeNames: { '#ttl': TTL_ATTRIBUTE },
      ExpressionAttributeValues: marshall(
        { ':version': run.version, ':ttl': ttl },
        { removeUndefinedValues: true },
      ),
    };
    const retain = ({ run: key, seq }: Row): Promise<boolean> =>
      conditionHeld(this.client.send(new UpdateItemCommand({ ...update, Key: marshall({ run: key, seq }) })));
    await pMap(this.#pages(run), retain, { concurrency: 8 });
  }

  async readHeartbeat(): Promise<Heartbeat | undefined> {
    const row = await this.#get(this.tables.historyTable, HEARTBEAT_KEY);
    return row && { sweptAt: row.swept_at as EpochMs, armedUntil: row.armed_until as EpochMs };
  }

  async writeHeartbeat({ sweptAt, armedUntil }: Heartbeat): Promise<void> {
    const row = { ...HEARTBEAT_KEY, format: FORMAT, swept_at: sweptAt, armed_until: armedUntil };
    await this.client.send(new PutItemCommand({ TableName: this.tables.historyTable, Item: marshall(row) }));
  }

  async #get(TableName: string, key: Row): Promise<Row | undefined> {
    const { Item } = await this.client.send(
      new GetItemCommand({ TableName, Key: marshall(key), ConsistentRead: true }),
    );
    return Item && unmarshall(Item);
  }

  #pages(run: Run): AsyncGenerator<Row, void> {
    return this.#query({
      TableName: this.tables.historyTable,
      ConsistentRead: true,
      KeyConditionExpression: '#run = :run',
      ExpressionAttributeNames: { '#run': 'run' },
      ExpressionAttributeValues: marshall({ ':run': historyKey(run) }),
    });
  }

  async *#index(
    index: IndexDefinition,
    prefix: string,
    range: TimeRange,
    ascending: boolean,
  ): AsyncIterable<Hint> {
    const { partitionKey, sortKey } = index;
    const shards = Array.from({ length: SHARDS }, (_, shard) =>
      this.#query({
        TableName: this.tables.runsTable,
        IndexName: index.name,
        KeyConditionExpression: `${partitionKey.name} = :shard AND ${sortKey.name} BETWEEN :from AND :to`,
        ExpressionAttributeValues: marshall({
          ':shard': `${prefix}${shard}`,
          ':from': range.from ?? -NEVER,
          ':to': range.to ?? NEVER,
        }),
        ScanIndexForward: ascending,
        Limit: HINTS_PER_PAGE,
      }),
    );
    const timeOf = (row: Row): EpochMs => row[sortKey.name] as EpochMs;
    for await (const row of mergeSorted(shards, (a, b) => (ascending ? 1 : -1) * (timeOf(a) - timeOf(b)))) {
      yield { id: row.id as string, at: timeOf(row) };
    }
  }

  #query(query: QueryCommandInput): AsyncGenerator<Row, void> {
    return rowsOf((start) => this.client.send(new QueryCommand({ ...query, ExclusiveStartKey: start })));
  }
}

/** Even an empty page can have a next one. */
async function* rowsOf(
  fetchPage: (start: Key | undefined) => Promise<QueryCommandOutput>,
): AsyncGenerator<Row, void> {
  let start: Key | undefined;
  do {
    const page = await fetchPage(start);
    for (const item of page.Items ?? []) yield unmarshall(item);
    start = page.LastEvaluatedKey;
  } while (start);
}

async function conditionHeld(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (error instanceof Error && error.name === 'ConditionalCheckFailedException') return false;
    throw error;
  }
}
