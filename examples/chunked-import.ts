import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { NonRetryableError, workflow } from 'curfew';
import * as z from 'zod/mini';
import { readCsv, type Row } from './csv.js';

const input = z.object({
  source: z.string(),
  /** A folder for this import alone. */
  target: z.string(),
  chunkRows: z._default(z.int().check(z.positive()), 1000),
});

/**
 * Imports a CSV file of customers in chunks, five at a time, and leaves all of it or none.
 * Lambdas share no disk, so on AWS these paths belong on EFS, or become S3 keys.
 */
export const chunkedImport = workflow('chunked_import', { input })
  .step('prepare', ({ target }) => mkdir(staging(target), { recursive: true }).then(() => undefined), {
    // A step that fails is not compensated, so what `split` writes is removed by the step before it.
    compensate: ({ target }) => rm(staging(target), { recursive: true, force: true }),
  })
  .step('split', async ({ source, target, chunkRows }) => ({
    chunks: await split(source, target, chunkRows),
  }))
  .forEach(
    'loads',
    // An item sees only itself, so it carries what it needs. Rows stay in files, and out of the state.
    ({ chunks, target }) => Array.from({ length: chunks }, () => ({ target })),
    (chunk) =>
      chunk.step('load', ({ item, index }) => load(item.target, index), {
        compensate: ({ file }) => rm(file, { force: true }),
      }),
    { concurrency: 5 },
  )
  .step('finish', async ({ target, loads }) => {
    await rm(staging(target), { recursive: true, force: true });
    return { rows: loads.reduce((sum, { rows }) => sum + rows, 0) };
  })
  .mustCompleteWithin({ hours: 2 });

const staging = (target: string): string => join(target, 'staging');
const chunkFile = (target: string, index: number): string => join(staging(target), `${index}.json`);

async function split(source: string, target: string, chunkRows: number): Promise<number> {
  const rows: Row[] = [];
  let chunks = 0;
  const flush = (): Promise<void> => writeFile(chunkFile(target, chunks++), JSON.stringify(rows.splice(0)));

  for await (const row of await readCsv(source)) {
    if (rows.push(row) === chunkRows) await flush();
  }
  if (rows.length > 0) await flush();
  return chunks;
}

/** Stands in for a write to your database. It overwrites, so a second attempt is safe. */
async function load(target: string, index: number): Promise<{ file: string; rows: number }> {
  const rows = JSON.parse(await readFile(chunkFile(target, index), 'utf8')) as Row[];
  const bad = rows.find(({ fields }) => !fields.email?.includes('@'));
  if (bad) throw new NonRetryableError(`Line ${bad.line} has no address in a column named "email".`);

  const file = join(target, `customers-${index}.jsonl`);
  await writeFile(
    file,
    rows.map(({ fields }) => `${JSON.stringify(fields)}\n`),
  );
  return { file, rows: rows.length };
}
