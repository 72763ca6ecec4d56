import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/helpers.js';
import { typeErrors } from './compile.js';

const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith(ending))
    .map((name) => join(ROOT, folder, name));

test('the public types say what the *.types.ts files assert', () => {
  const files = filesIn('test/types', '.types.ts');
  expect(files).not.toEqual([]);
  expect(typeErrors(files)).toEqual([]);
});

test('every TypeScript example in the README and the docs compiles', () => {
  const snippets = [join(ROOT, 'README.md'), ...filesIn('docs', '.md')].flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => [
      join(ROOT, 'test/types', `${page.split(/[\\/]/).at(-1)}.${index + 1}.ts`),
      code,
    ]),
  );
  expect(snippets.length).toBeGreaterThan(5);
  expect(typeErrors([], new Map(snippets))).toEqual([]);
});
