import { chunkedImport } from './chunked-import.js';
import { dataImport } from './data-import.js';
import { greeting } from './greeting.js';

export default [dataImport, chunkedImport, greeting];
