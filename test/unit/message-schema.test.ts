import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { messageSchema } from '../support/message-schema.js';

test('the published JSON Schema is the one that `npm run schema` makes from the validator', () => {
  expect(
    JSON.parse(readFileSync(new URL('../../docs/message.schema.json', import.meta.url), 'utf8')),
  ).toEqual(messageSchema);
});
