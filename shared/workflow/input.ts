import { InvalidInputError } from '../core/errors.js';
import { fromJson, toJson, type JsonText } from '../core/json.js';
import { messageOf, quote } from '../core/text.js';
import type { Settings } from './definition.js';

/** A run's first state. The schema sees the input as JSON, so a client and a message get the same verdict. */
export async function initialState({ name, schema }: Settings, input: unknown): Promise<JsonText> {
  const text = toJson('The input', input);
  if (!schema) return text;

  const refuse = (why: string): never => {
    throw new InvalidInputError(`The input doesn't fit workflow ${quote(name)}: ${why}`);
  };
  const result = await Promise.resolve()
    .then(() => schema['~standard'].validate(fromJson(text)))
    .catch((error: unknown) => refuse(messageOf(error)));
  if (!result.issues) return toJson('The input', result.value);

  const problems = result.issues.map(({ path = [], message }) => {
    const keys = path.map((segment) => String(typeof segment === 'object' ? segment.key : segment));
    return keys.length > 0 ? `${keys.join('.')}: ${message}` : message;
  });
  return refuse(problems.join('; '));
}
