import { accessSync, constants, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { CurfewError } from '../../shared/core/errors.js';
import { messageOf } from '../../shared/core/text.js';
import type { LogLine } from '../../shared/runtime/ports.js';
import { createCatalog, usersWorkflows } from '../../shared/workflow/catalog.js';
import { DEV_FILE, readDevFile, writeDevFile } from '../dev-file.js';
import { startEmbedded } from '../embedded/engine.js';
import { UsageError } from '../failures.js';
import { loadWorkflows } from '../load-module.js';
import { formatLine, isUneventfulSweep } from '../output/log-line.js';
import {
  colour,
  columns,
  print,
  printError,
  printErrorLines,
  printJson,
  safe,
  toOutput,
} from '../output/terminal.js';

export interface DevFlags {
  workflows: string;
  json?: boolean;
  sweepEvery?: number;
  data?: string;
  concurrency?: number;
}

/** Runs the engine in this process, until it is interrupted. */
export async function dev({ workflows: path, json, sweepEvery, data, concurrency }: DevFlags): Promise<void> {
  const workflows = await loadWorkflows(path);
  const names = usersWorkflows(createCatalog(workflows));
  const devFiles = data === undefined ? [DEV_FILE] : [DEV_FILE, devFileIn(data)];
  if (data !== undefined) checkDataFolder(data);
  const other = readDevFile(DEV_FILE);
  if (other)
    printError(
      `Warning: another \`curfew dev\` (process ${other.pid}) runs in this folder. --local now means this one.`,
    );

  const show = (line: LogLine): void => {
    if (json) printJson(line);
    else if (!isUneventfulSweep(line)) print(formatLine(line));
  };
  // `dev_ready` comes first, so what is logged while starting is held back.
  const early: LogLine[] = [];
  let log = (line: LogLine): void => void early.push(line);
  const engine = await startEmbedded({
    loadWorkflows: () => Promise.resolve(workflows),
    log: (line) => log(line),
    dataDir: data === undefined ? undefined : tablesIn(data),
  });
  for (const file of devFiles) writeDevFile(file, engine.address);

  const interrupted = new Promise((resolve) =>
    ['SIGINT', 'SIGTERM', 'SIGHUP'].map((name) => process.once(name, resolve)),
  );
  // On AWS, a step's stray rejection would take down one invocation. Here it would take down everything.
  process.on('unhandledRejection', (reason) => printErrorLines(`Unhandled rejection: ${inspect(reason)}`));

  if (json) {
    printJson({
      event: 'dev_ready',
      ...toOutput(engine.address),
      timestamp: new Date().toISOString(),
      level: 'INFO',
    });
  } else {
    print(
      `${colour.green('Curfew is ready.')} Use \`curfew <command> --local\` from this folder. Ctrl-C stops it.\n`,
    );
    const rows = [
      ['Workflows', safe(names.join(', '))],
      ['Queue', engine.address.queueUrl],
      ['DynamoDB', engine.address.dynamodbEndpoint],
      ['Runs', data === undefined ? 'in memory' : `kept in ${data}`],
    ];
    print(`${columns(rows)}\n`);
  }
  log = show;
  early.forEach(show);
  engine.startRunners({ concurrency });
  engine.startSweeper(sweepEvery);

  await interrupted;
  await engine.stop();
  // A step in progress would keep the process alive.
  process.exit();
}

const devFileIn = (data: string): string => join(data, 'dev.json');
const tablesIn = (data: string): string => join(data, 'dynamodb');

function checkDataFolder(data: string): void {
  const holder = readDevFile(devFileIn(data));
  if (holder)
    throw new CurfewError(`Another \`curfew dev\` (process ${holder.pid}) is using ${data}. Stop it first.`);
  // The emulator would meet the same fault later, where it can't be caught.
  try {
    mkdirSync(tablesIn(data), { recursive: true });
    accessSync(tablesIn(data), constants.W_OK);
  } catch (error) {
    throw new UsageError(`--data must be a folder that you can write to: ${messageOf(error)}`);
  }
}
