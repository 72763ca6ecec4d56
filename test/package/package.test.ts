import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, ROOT, tempFolder } from '../support/helpers.js';
import { run } from '../support/shell.js';

const { devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const TOOLS = ['aws-cdk', 'aws-cdk-lib', 'constructs', 'typescript', '@types/node'].map(
  (name) => `${name}@${devDependencies[name]}`,
);

/** Every export is a promise, so adding one must be a deliberate change here. */
const EXPORTS = {
  curfew: [
    'CurfewError',
    'DefinitionError',
    'InvalidInputError',
    'LimitExceededError',
    'NonRetryableError',
    'RunFailedError',
    'RunNotFoundError',
    'RunStatusError',
    'workflow',
  ],
  'curfew/client': ['createClient'],
  'curfew/cdk': ['WorkflowEngine'],
  'curfew/testing': ['createTestEngine'],
};

const sources = {
  async 'npm pack'() {
    const folder = tempFolder();
    await run('npm', ['pack', '--pack-destination', folder], { cwd: ROOT });
    return join(folder, readdirSync(folder)[0]);
  },
  async 'a git URL'() {
    const cwd = tempFolder();
    const files = (
      await run('git', ['ls-files', '--cached', '--others', '--exclude-standard'], { cwd: ROOT })
    ).split('\n');
    for (const file of files.filter((file) => file && existsSync(join(ROOT, file))))
      cpSync(join(ROOT, file), join(cwd, file));
    await run('git', ['init'], { cwd });
    await run('git', ['add', '.'], { cwd });
    await run(
      'git',
      ['-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Snapshot'],
      { cwd },
    );
    return `git+${pathToFileURL(cwd).href}`;
  },
};

test.each([
  ['npm pack', 'commonjs'],
  ['a git URL', 'module'],
])('installed from %s into an empty %s project, it works as the README tells', async (source, type) => {
  const cwd = tempFolder();
  const npx = (...args) => run('npx', ['--no', '--', ...args], { cwd });
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ name: 'app', type }));
  await run('npm', ['install', await sources[source]()], { cwd });
  expect(await npx('curfew', 'demo')).toMatch(/seen by the sweeper/);

  await npx('curfew', 'init');
  await expect(npx('curfew', 'init')).rejects.toThrow('Nothing was written.');
  await run('npm', ['install', '--save-dev', 'tsx', ...TOOLS], { cwd });
  expect(await npx('tsx', '--test', 'workflows.test.ts')).toMatch(/pass 2/);

  for (const [entry, names] of Object.entries(EXPORTS)) {
    expect(
      JSON.parse(
        await run(
          'node',
          ['-e', `import('${entry}').then((m) => console.log(JSON.stringify(Object.keys(m))))`],
          { cwd },
        ),
      ),
    ).toEqual(names);
  }
  // If the types were missing or loose, the expected error would not come, and tsc would say so.
  const typed = `import { createClient } from 'curfew/client';\nimport { welcome } from './workflows.js';\n// @ts-expect-error\nvoid createClient().dispatch(welcome, { email: 1 });\n`;
  writeFileSync(join(cwd, 'typed.ts'), typed);
  await npx('tsc');

  const dev = spawn(join(cwd, 'node_modules/.bin/curfew'), ['dev', '--workflows', 'workflows.ts'], {
    cwd,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  onTestFinished(() => void dev.kill('SIGKILL'));
  await eventually(() => expect(existsSync(join(cwd, '.curfew/dev.json'))).toBe(true));
  const dispatched = await npx(
    'curfew',
    'dispatch',
    'welcome',
    '--input',
    '{"email":"ada@example.com"}',
    '--wait',
    '--local',
    '--json',
  );
  expect(JSON.parse(dispatched)).toMatchObject({ status: 'completed', state: { sent: true } });
  dev.kill('SIGINT');
  expect(await once(dev, 'exit')).toEqual([0, null]);

  expect(await npx('cdk', 'synth', '--no-notices')).toContain('CurfewQueueUrl');
});
