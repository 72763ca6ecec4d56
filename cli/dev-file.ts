import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { LocalAddress } from './embedded/local-aws.js';

/** How `--local` finds the `dev` that is running in this folder. */
export interface DevFile extends LocalAddress {
  pid: number;
}

export const DEV_FILE = '.curfew/dev.json';

export function writeDevFile(path: string, dev: LocalAddress): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify({ ...dev, pid: process.pid }));
  process.on('exit', () => {
    if (readDevFile(path)?.pid === process.pid) rmSync(path);
  });
}

/** A killed `dev` leaves its file behind, so the process is checked too. */
export function readDevFile(path: string): DevFile | undefined {
  if (!existsSync(path)) return undefined;
  try {
    const dev = JSON.parse(readFileSync(path, 'utf8')) as DevFile;
    process.kill(dev.pid, 0);
    return dev;
  } catch {
    return undefined;
  }
}
