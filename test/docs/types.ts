import { join } from "node:path"
import ts from "typescript"
import { root } from "../root.ts"
import { type Sample, sourceOf } from "./samples.ts"

/** The errors of a strict compiler in each sample, as if it stood in `given/`. */
export const typeErrors = (samples: ReadonlyArray<Sample>): ReadonlyArray<string> => {
  const { config } = ts.readConfigFile(join(root, "tsconfig.json"), ts.sys.readFile)
  const options = {
    ...ts.parseJsonConfigFileContent(config, ts.sys, root).options,
    incremental: false,
    checkJs: true,
    allowJs: true,
    jsx: ts.JsxEmit.ReactJSX,
  }
  const files = new Map(samples.map((sample, n) => [join(root, `test/docs/given/${n}.${sample.language}`), sample]))
  const host = ts.createCompilerHost(options)
  host.readFile = (path) => (files.has(path) ? sourceOf(files.get(path)) : ts.sys.readFile(path))
  const program = ts.createProgram([...files.keys(), join(root, "test/docs/electron.d.ts")], options, host)

  return [...files].flatMap(([path, { at }]) => {
    const file = program.getSourceFile(path)
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
      ({ messageText }) => `${at}: ${ts.flattenDiagnosticMessageText(messageText, "\n")}`,
    )
  })
}
