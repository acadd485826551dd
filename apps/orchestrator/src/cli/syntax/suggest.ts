import * as AutoCorrect from "@effect/cli/AutoCorrect"
import * as CliConfig from "@effect/cli/CliConfig"

const MAX_EDITS = 2

/** A sentence that names the nearest of the known words, with a space before it, or nothing if none is near. */
export const didYouMean = (typed: string, known: ReadonlyArray<string>): string => {
  const [nearest] = known
    .map((word) => ({ word, edits: AutoCorrect.levensteinDistance(typed, word, CliConfig.defaultConfig) }))
    .filter(({ edits }) => edits <= MAX_EDITS)
    .sort((a, b) => a.edits - b.edits)
  return nearest === undefined ? "" : ` Did you mean ${nearest.word}?`
}
