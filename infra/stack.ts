import { fileURLToPath } from 'node:url';
import { Stack, type StackProps } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { WorkflowEngine } from './workflow-engine.js';

const EXAMPLES = fileURLToPath(new URL('../examples/index.ts', import.meta.url));

/** What `cdk deploy` deploys from this repository: the examples, or the module given as `-c workflows=FILE`. */
export class CurfewStack extends Stack {
  constructor(scope: Construct, id: string, props?: StackProps) {
    super(scope, id, { description: 'Curfew: durable workflows with deadlines', ...props });
    const workflows = this.node.tryGetContext('workflows') as string | undefined;
    new WorkflowEngine(this, 'Curfew', { workflows: workflows ?? EXAMPLES });
  }
}
