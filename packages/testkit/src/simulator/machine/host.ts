import {
  appendFileSync,
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  writeFileSync,
} from "node:fs"
import files from "node:fs/promises"
import { syncBuiltinESMExports } from "node:module"
import { setImmediate as afterPromises } from "node:timers/promises"

const immediates: Array<() => void> = []

const atOnce =
  <Args extends ReadonlyArray<unknown>, A>(call: (...args: Args) => A) =>
  async (...args: Args): Promise<A> =>
    call(...args)

/** Node's side of the event loop, whose order would otherwise depend on the thread pool. */
export const host = {
  /** For good, so the simulator needs a process of its own. */
  takeOver: (): void => {
    Object.assign(globalThis, { setImmediate: (callback: () => void) => immediates.push(callback) })
    Object.assign(files, {
      appendFile: atOnce(appendFileSync),
      chmod: atOnce(chmodSync),
      lstat: atOnce(lstatSync),
      mkdir: atOnce(mkdirSync),
      readdir: atOnce(readdirSync),
      readFile: atOnce(readFileSync),
      realpath: atOnce(realpathSync.native),
      rename: atOnce(renameSync),
      rm: atOnce(rmSync),
      stat: atOnce(statSync),
      statfs: atOnce(statfsSync),
      writeFile: atOnce(writeFileSync),
    })
    syncBuiltinESMExports()
  },
  /** Every promise has settled by then, since none waits for the outside. */
  afterPromises: (): Promise<void> => afterPromises(),
  takeImmediates: (): ReadonlyArray<() => void> => immediates.splice(0),
}
