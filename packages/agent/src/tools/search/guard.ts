import { createContext, Script } from "node:vm"
import { codeOf } from "../files/errors.ts"
import { failure } from "../tool.ts"

const DEADLINE_MS = 1_000

const script = new Script("work()")
let sandbox: { work?: () => void } | undefined

/**
 * Runs pattern matching, and cuts it off if it backtracks without end. A script's timeout is the
 * only thing that can stop a regular expression on this thread.
 */
export const guarded = <A>(culprit: string, match: () => ReadonlyArray<A>): ReadonlyArray<A> => {
  let matches: ReadonlyArray<A> = []
  sandbox ??= createContext()
  sandbox.work = () => {
    matches = match()
  }
  try {
    script.runInContext(sandbox, { timeout: DEADLINE_MS })
    return matches
  } catch (cause) {
    if (codeOf(cause) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw cause
    throw failure(`${culprit} takes too long to match. Avoid nested or repeated wildcards, such as (a+)+ or .*.*`)
  } finally {
    delete sandbox.work
  }
}
