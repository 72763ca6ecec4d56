import { CommanderError } from 'commander';
import { RunNotFoundError } from '../shared/core/errors.js';
import { messageOf } from '../shared/core/text.js';

export const EXIT = { failed: 1, usage: 2, noSuchRun: 3, runDidNotComplete: 4 } as const;

/** An argument that is found to be wrong after parsing. */
export class UsageError extends Error {}

export const EXIT_CODES_HELP = `
Commands that act on runs need --stack NAME for a deployed engine, or --local for \`curfew dev\`.

Exit codes:
  0  done                       ${EXIT.noSuchRun}  no such run
  ${EXIT.failed}  refused, or went wrong     ${EXIT.runDidNotComplete}  the awaited run failed or was cancelled
  ${EXIT.usage}  wrong flags or arguments`;

export function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
  if (error instanceof UsageError) return EXIT.usage;
  return error instanceof RunNotFoundError ? EXIT.noSuchRun : EXIT.failed;
}

/** One line that says what went wrong, and what to do if that isn't plain. */
export function explain(error: unknown): string {
  const message = messageOf(error);
  const { name, code } = Object(error) as { name?: string; code?: string };
  if (name === 'CredentialsProviderError')
    return 'No AWS credentials were found. Set AWS_PROFILE or run `aws sso login`, or use --local.';
  if (message === 'Region is missing')
    return 'No AWS region is set. Set AWS_REGION, or a region in your profile.';
  if (name?.startsWith('ExpiredToken'))
    return 'Your AWS credentials have expired. Renew them, and try again.';
  if (name?.startsWith('AccessDenied'))
    return `${message} (The construct's grantRead and grantOperate give what is needed.)`;
  if (code === 'ECONNREFUSED' || code === 'ENOTFOUND') return `The engine can't be reached: ${message}`;
  return message;
}
