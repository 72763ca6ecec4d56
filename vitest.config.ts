import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { NO_AWS } from './test/support/no-aws.js';

const source = (path: string) => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^curfew$/, replacement: source('shared/index.ts') },
      { find: /^curfew\/cdk$/, replacement: source('infra/index.ts') },
      { find: /^curfew\/(client|testing)$/, replacement: source('shared/$1/index.ts') },
    ],
  },
  test: {
    env: NO_AWS,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    projects: [{ extends: true, test: { name: 'main', include: ['{test,examples}/**/*.test.ts'] } }],
  },
});
