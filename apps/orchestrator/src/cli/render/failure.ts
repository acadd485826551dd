import type { Failure } from "../errors.ts"
import type { Look } from "./look.ts"
import { safeLines, toJson } from "./text.ts"

/** The engine's messages speak of API fields. These say the same in the words of the command line. */
const REMEDIES: Readonly<Record<string, string>> = {
  DataFolderLocked: "To use several commands at once, keep `heddle serve` running: they all go through it.",
  FilesNotRestorable: "Pass --keep-files to move only the conversation.",
  ProviderNotFound: "`heddle doctor` lists the providers.",
  RollbackConflict: "Pass --force to overwrite the files, or --keep-files to move only the conversation.",
  ThreadArchived: "`heddle update THREAD --unarchive` brings it back.",
  ThreadBusy: "`heddle interrupt THREAD` stops its run.",
}

export const renderFailure = (failure: Failure, look: Look): ReadonlyArray<string> => {
  const [first = failure._tag, ...rest] = safeLines(failure.message)
  const remedy = REMEDIES[failure._tag]
  return [`${look.red("error:")} ${first}`, ...rest, ...(remedy === undefined ? [] : [remedy])]
}

/** The same shape as an error of the HTTP API. */
export const failureJson = (failure: Failure): string => {
  const fields = Object.entries(failure).filter(([key]) => key !== "cause")
  return toJson({ _tag: failure._tag, message: failure.message, ...Object.fromEntries(fields) })
}
