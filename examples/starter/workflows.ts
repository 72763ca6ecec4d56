import { workflow } from 'curfew';

export const welcome = workflow<{ email: string }>('welcome')
  .step('create_account', ({ email }, ctx) => {
    ctx.log.info(`Creating an account for ${email}`);
    return { accountId: ctx.idempotencyKey };
  })
  .delay({ seconds: 2 })
  .step('send_email', ({ email }, ctx) => {
    ctx.log.info(`Welcoming ${email}`);
    return { sent: true };
  })
  .mustCompleteWithin({ minutes: 10 })
  .onDeadline(({ email, accountId }, ctx) => {
    ctx.log.warn(`Too late to welcome ${email}`, { accountId });
  });

export default [welcome];
