import type { Command } from 'commander';
import { printStatus } from '../output/status.js';
import { engineCommand, findTarget, type TargetFlags } from '../target.js';

/** The commands that read or change one run, and then show it. */
export function addRunCommands(program: Command): void {
  const descriptions = {
    status: 'show where a run stands',
    pause: 'hold a run after the step in progress',
    resume: 'let a paused run go on',
    retry: 'set a failed run going again from where it stopped',
  };
  for (const name of ['status', 'pause', 'resume', 'retry'] as const) {
    engineCommand(program, `${name} <id>`, descriptions[name]).action(
      async (id: string, flags: TargetFlags) => {
        const { client } = await findTarget(flags);
        printStatus(await client[name](id), flags);
      },
    );
  }
}
