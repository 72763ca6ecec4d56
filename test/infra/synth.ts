import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { WorkflowEngine } from 'curfew/cdk';
import { ROOT } from '../support/helpers.js';

export function engineIn(props = {}) {
  const stack = new Stack(new App(), 'Test');
  const engine = new WorkflowEngine(stack, 'Curfew', {
    workflows: join(ROOT, 'examples/index.ts'),
    ...(typeof props === 'function' ? props(stack) : props),
  });
  return { stack, engine, template: () => Template.fromStack(stack) };
}

/** The one resource of a type whose logical id has the given text. */
export function resource(template, type, name) {
  const found = Object.entries(template.findResources(type)).filter(([id]) => id.includes(name));
  if (found.length !== 1) throw new Error(`Found ${found.length} of ${type} named ${name}`);
  return { id: found[0][0], ...found[0][1] };
}

export const statementsOf = (template, name) =>
  resource(template, 'AWS::IAM::Policy', name).Properties.PolicyDocument.Statement;

export const actionsOf = (template, name) =>
  [...new Set(statementsOf(template, name).flatMap(({ Action }) => Action))].sort();
