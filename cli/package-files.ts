import { fileURLToPath } from 'node:url';

/** The path of a file in this package, whether it is running from source or from its build. */
export const packageFile = (path: string): string =>
  fileURLToPath(new URL(path, import.meta.resolve('curfew/package.json')));
