import { App } from 'aws-cdk-lib';
import { CurfewStack } from './stack.js';

new CurfewStack(new App(), 'Curfew');
