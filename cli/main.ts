#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { messageOf } from '../shared/core/text.js';
import { count, milliseconds } from './arguments.js';
import type { DevFlags } from './commands/dev.js';
import { addRunCommands } from './commands/operate.js';
import { printError } from './output/terminal.js';

// The SDK's notice about future Node versions is nothing that a user of this command can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

const program = new Command('curfew')
  .description('Durable workflows with deadlines, on your own AWS account.')
  .exitOverride();

// These two load the emulators, which the other commands shouldn't wait for.
program
  .command('demo')
  .description('watch four imports meet or miss their deadlines, with no AWS account')
  .option('--json', 'print the log lines instead of the story')
  .action(async (flags: { json?: boolean }) => (await import('./demo/demo.js')).demo(flags));

program
  .command('dev')
  .description('run the engine on this machine, with no AWS account')
  .requiredOption('--workflows <file>', 'the workflows module')
  .option('--data <dir>', 'keep runs in this folder across restarts')
  .option('--sweep-every <duration>', 'how often the sweeper runs (default: 1m)', milliseconds)
  .option('--concurrency <count>', 'the most invocations at once (default: 100)', count)
  .option('--json', 'print the log lines as JSON')
  .action(async (flags: DevFlags) => (await import('./commands/dev.js')).dev(flags));

addRunCommands(program);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) printError(messageOf(error));
  process.exit(error instanceof CommanderError ? error.exitCode : 1);
}
