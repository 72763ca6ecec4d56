import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { installFromConda } from '../support/conda.js';
import { freePort } from '../support/free-port.js';
import { waitUntil } from './harness.js';

const NOBODY = 65534;

/** Runs a measurement on a new PostgreSQL with its default settings, on loopback. */
export async function withPostgres(prefix, measure) {
  await installFromConda(prefix, ['postgresql=18']);
  const [bin, data, port] = [
    join(prefix, 'bin'),
    mkdtempSync(join(tmpdir(), 'curfew-postgres-')),
    String(await freePort()),
  ];
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(data, user.uid, user.gid);
  const options = { ...user, cwd: data };

  const init = spawnSync(join(bin, 'initdb'), ['-D', data, '-U', 'postgres', '-A', 'trust'], options);
  if (init.status !== 0) throw init.error ?? new Error(String(init.stderr));
  const server = spawn(join(bin, 'postgres'), ['-D', data, '-h', '127.0.0.1', '-p', port, '-k', data], {
    ...options,
    stdio: 'ignore',
  });
  const exited = once(server, 'exit');
  try {
    await waitUntil(() => spawnSync(join(bin, 'pg_isready'), ['-h', '127.0.0.1', '-p', port]).status === 0);
    return await measure(`postgres://postgres@127.0.0.1:${port}/bench`);
  } finally {
    server.kill('SIGINT');
    await exited;
    rmSync(data, { recursive: true });
  }
}
