import { workflow } from './builder.js';

/** Every engine has this workflow, so that `curfew doctor` can send a run through it. */
export const probe = workflow('curfew:probe').step('answer', () => undefined);
