import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { FileSystem } from 'aws-cdk-lib';
import { buildSync, type BuildOptions } from 'esbuild';
import { DefinitionError } from '../shared/core/errors.js';
import { quote } from '../shared/core/text.js';

export interface BundleOptions {
  workflows: string;
  externalModules?: readonly string[];
}

const ROOT = join(dirname(fileURLToPath(import.meta.url)), '..');

const FACTORIES = { 'step-runner': 'createStepRunner', 'deadline-sweeper': 'createDeadlineSweeper' };

/** Bundles one function with the user's workflows, and gives the folder that holds its `index.mjs`. */
export function bundleFunction(name: keyof typeof FACTORIES, options: BundleOptions): string {
  // Imported on first use, so that a module which throws as it loads can't stop the sweeper.
  return bundle(
    options,
    (workflows) => `
      import { ${FACTORIES[name]} as create } from './lambdas/${name}.js';
      export const handler = create({ loadWorkflows: async () => (await import(${workflows})).default });`,
  );
}

/** Loads the workflows as a function would, so that a bad definition fails the synth. Gives what is wrong. */
export function checkWorkflows(options: BundleOptions, environment: Record<string, string>): string[] {
  const folder = bundle(
    options,
    (workflows) => `
      import { writeSync } from 'node:fs';
      import { createCatalog } from './shared/workflow/catalog.js';
      const report = (verdict) => { writeSync(3, JSON.stringify(verdict)); process.exit(); };
      import(${workflows})
        .then((module) => report({ loaded: createCatalog(module.default).size > 0 }))
        .catch((error) => report({ error: String(error?.message ?? error) }));`,
  );
  // In a process of its own, since constructs are synchronous and the module may open connections.
  const { output, stderr } = spawnSync(process.execPath, ['--input-type=module'], {
    // Fed as input, the bundle finds its external modules from the working directory.
    input: readFileSync(join(folder, 'index.mjs')),
    cwd: dirname(resolve(options.workflows)),
    env: { ...process.env, ...environment },
    stdio: ['pipe', 'ignore', 'pipe', 'pipe'],
    encoding: 'utf8',
    timeout: 60_000,
  });
  const { loaded, error = stderr || 'it never finished loading' } = JSON.parse(output[3] || '{}') as {
    loaded?: true;
    error?: string;
  };
  return loaded ? [] : [`${options.workflows} failed to load: ${error}`];
}

function bundle(
  { workflows, externalModules = [] }: BundleOptions,
  entry: (workflows: string) => string,
): string {
  if (!existsSync(workflows))
    throw new DefinitionError(`There is no workflows module at ${quote(resolve(workflows))}.`);
  const outDir = scratchFolder();
  buildSync({
    stdin: { contents: entry(JSON.stringify(resolve(workflows))), resolveDir: ROOT },
    outfile: join(outDir, 'index.mjs'),
    external: [...externalModules],
    ...ESBUILD_OPTIONS,
  });
  return outDir;
}

let scratch: string | undefined;

function scratchFolder(): string {
  if (scratch === undefined) {
    const root = (scratch = FileSystem.mkdtemp('curfew-'));
    process.once('exit', () => rmSync(root, { recursive: true, force: true }));
  }
  return mkdtempSync(join(scratch, 'bundle-'));
}

/** The SDK is bundled too: that pins its version, and loads faster than the runtime's own copy. */
export const ESBUILD_OPTIONS = {
  bundle: true,
  minify: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  mainFields: ['module', 'main'],
  legalComments: 'none',
  logLevel: 'error',
  // CommonJS dependencies expect these.
  banner: {
    js: `import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);`,
  },
  define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
} satisfies BuildOptions;
