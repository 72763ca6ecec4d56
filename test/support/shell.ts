import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs a program to its end, and gives its standard output. A failure's message has both outputs. */
export async function run(program, args, { input = '', env = {}, cwd = undefined } = {}) {
  const running = promisify(execFile)(program, args, {
    cwd,
    env: { ...process.env, ...env },
    maxBuffer: 2 ** 26,
    timeout: 900_000,
  });
  running.child.stdin.end(input);
  try {
    return (await running).stdout;
  } catch (error) {
    throw Object.assign(error, { message: `${error.message}\n${error.stdout}` });
  }
}
