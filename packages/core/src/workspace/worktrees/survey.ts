import { realpath } from "node:fs/promises"
import { fromText } from "../../files/paths.ts"
import { ObservedPaths } from "../git/capture/ObservedPaths.ts"
import { type Survey, Walker } from "../git/capture/Walker.ts"
import { defaultLimits } from "../git/limits.ts"

/** Which of a folder's entries a snapshot would hold, and which it would leave out. It reads no file's content. */
export const surveyOf = async (
  folder: string,
  dataFolders: ReadonlyArray<string>,
  signal: AbortSignal,
): Promise<Survey> =>
  new Walker(fromText(await realpath(folder))).survey({
    excluded: new Set(await Promise.all(dataFolders.map(async (data) => fromText(await realpath(data))))),
    insist: () => false,
    limits: { ...defaultLimits, maxFiles: Number.POSITIVE_INFINITY },
    observed: new ObservedPaths(0, undefined),
    signal,
  })
