import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../support/helpers.js';

/** Type-checks some files, given by path or as text, and gives the errors in them. */
export function typeErrors(paths, texts = new Map()) {
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), ts.sys.readFile);
  const options = {
    ...ts.parseJsonConfigFileContent(config, ts.sys, ROOT).options,
    noEmit: true,
    declaration: false,
  };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => texts.get(path) ?? ts.sys.readFile(path);
  host.fileExists = (path) => texts.has(path) || ts.sys.fileExists(path);
  const files = [...paths, ...texts.keys()];
  const program = ts.createProgram(files, options, host);
  return files
    .map((path) => program.getSourceFile(path))
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)])
    .map((diagnostic) => ts.formatDiagnostic(diagnostic, host));
}
