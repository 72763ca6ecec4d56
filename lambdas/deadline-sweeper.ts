import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { sweep } from '../shared/runtime/sweeper.js';
import { MIDDY_OPTIONS, wire, type HandlerOptions } from './wiring.js';

export type DeadlineSweeper = (event: unknown, context: Context) => Promise<void>;

export function createDeadlineSweeper(options: HandlerOptions): DeadlineSweeper {
  const { ports, retentionMs, loadCatalog } = wire(options);

  function handle(_event: unknown, context: Context): Promise<void> {
    return sweep(ports, {
      loadCatalog,
      retentionMs,
      endsAt: Date.now() + context.getRemainingTimeInMillis(),
    });
  }

  return middy(handle, MIDDY_OPTIONS);
}
