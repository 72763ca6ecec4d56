import { App, Stack } from 'aws-cdk-lib';
import { WorkflowEngine } from 'curfew/cdk';

const stack = new Stack(new App(), 'Workflows');

// To give your steps and handlers a permission, grant it to the engine: bucket.grantRead(engine).
const engine = new WorkflowEngine(stack, 'Curfew', { workflows: 'workflows.ts' });
engine.addEnvironment('STAGE', 'production');
