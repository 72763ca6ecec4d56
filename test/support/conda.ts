import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './shell.js';

/** Installs programs from conda-forge into a folder, unless they are there already. */
export async function installFromConda(prefix, packages) {
  const receipt = join(prefix, `.installed-${packages.join('+')}`);
  if (existsSync(receipt)) return;
  const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  await run('micromamba', [...args, ...packages]).catch((error) => {
    throw error.code === 'ENOENT'
      ? new Error('This takes its programs from conda-forge. Install micromamba first.')
      : error;
  });
  writeFileSync(receipt, '');
}
