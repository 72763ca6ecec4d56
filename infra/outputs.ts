import { CfnOutput, Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import type { OutputName } from '../shared/aws/outputs.js';

/** Names each output after the engine's place in its stack, so `Curfew` gives `CurfewQueueUrl`. */
export function addOutputs(engine: Construct, values: Record<OutputName, string>): void {
  const prefix = engine.node.path.slice(Stack.of(engine).node.path.length).replace(/[^A-Za-z0-9]/g, '');
  for (const [name, value] of Object.entries(values)) {
    new CfnOutput(engine, name, { key: `${prefix}${name}`, value });
  }
}
