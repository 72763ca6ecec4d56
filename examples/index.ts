import { dataImport } from './data-import.js';
import { greeting } from './greeting.js';

export default [dataImport, greeting];
