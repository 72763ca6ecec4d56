import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { parse, type Parser } from 'csv-parse';
import { NonRetryableError } from 'curfew';

export interface Row {
  /** Where it is in the file, for errors. */
  line: number;
  /** By column name, in lower case. */
  fields: Record<string, string>;
}

/** Streams a UTF-8 table whose first line names its columns, as a spreadsheet saves it. */
export async function readCsv(path: string): Promise<AsyncIterable<Row>> {
  const parser = parse<Row, Row['fields']>({
    delimiter: await delimiterOf(path),
    record_delimiter: ['\r\n', '\n', '\r'],
    trim: true,
    skip_empty_lines: true,
    skip_records_with_empty_values: true,
    columns: namesIn,
    on_record(fields, { lines }) {
      // A separator at the end of each line makes a column with no name and no values.
      if (!fields['']) delete fields[''];
      return { line: lines, fields };
    },
  });
  const text = Readable.toWeb(createReadStream(path)).pipeThrough(
    new TextDecoderStream('utf-8', { fatal: true }),
  );
  return Readable.from(text).compose<Parser>(parser);
}

/** The header's own, since values may hold commas of any kind. */
async function delimiterOf(path: string): Promise<string> {
  const file = await open(path);
  try {
    for await (const line of file.readLines()) {
      if (line.trim()) return /[,;\t]/.exec(line.replaceAll(/"[^"]*"/g, ''))?.[0] ?? ',';
    }
    throw new NonRetryableError(`${path} is empty.`);
  } finally {
    await file.close();
  }
}

function namesIn(header: string[]): string[] {
  const names = header.map((name) => name.toLowerCase());
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated === undefined) return names;
  throw new NonRetryableError(
    `Two columns are named "${repeated}". The first line must name each one, and it reads "${header.join()}".`,
  );
}
