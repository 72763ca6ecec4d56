import type { Command } from 'commander';
import type { Connection } from '../shared/aws/connection.js';
import { createClient, type Client } from '../shared/client/index.js';
import { CurfewError } from '../shared/core/errors.js';
import { DEV_FILE, readDevFile } from './dev-file.js';
import { connectLocally } from './embedded/local-aws.js';

export interface TargetFlags {
  local?: boolean;
  json?: boolean;
}

/** The engine that a command acts on. */
export interface Target {
  connection: Required<Connection>;
  client: Client;
  workflows: readonly string[];
}

/** Adds a command that acts on an engine. */
export function engineCommand(parent: Command, nameAndArguments: string, description: string): Command {
  return parent
    .command(nameAndArguments)
    .description(description)
    .option('--local', 'act on the `curfew dev` that is running in this folder')
    .option('--json', 'print JSON, for scripts');
}

export function findTarget(flags: TargetFlags): Promise<Target> {
  if (!flags.local) throw new CurfewError('Say where to look, with --local.');
  const dev = readDevFile(DEV_FILE);
  if (!dev) throw new CurfewError('No `curfew dev` is running in this folder. Start one, or use --stack.');
  const connection = connectLocally(dev);
  const { deadLetterQueueUrl, ...options } = connection;
  return Promise.resolve({ connection, client: createClient(options), workflows: dev.workflows });
}
