import { workflow } from 'curfew';

/** The smallest thing to try on a new stack: it needs no files and no permissions. */
export const greeting = workflow<{ name?: string }>('greeting')
  .step('compose', ({ name = 'world' }) => ({ message: `Hello, ${name}` }))
  .delay({ seconds: 2 })
  .step('deliver', ({ message }, ctx) => ctx.log.info(message))
  .mustCompleteWithin({ minutes: 1 })
  .onDeadline((_state, ctx) => ctx.log.warn('Too late to say hello'));
