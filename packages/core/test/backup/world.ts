import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { scratchFolder, testThread } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { startHarness } from "../../../testkit/src/harness/harness.ts"
import { makePuppet } from "../../../testkit/src/harness/puppet.ts"
import { createBackup } from "../../src/maintenance/backup/create.ts"
import { restoreBackup } from "../../src/maintenance/backup/restore.ts"
import { writeFiles } from "../engine/folder.ts"

export const git = (cwd, ...args) =>
  execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
    cwd,
    encoding: "utf8",
    env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" },
  }).trim()

/** An engine on real snapshots in `root`. The puppet's sessions outlive it, as an agent's own do. */
const engineIn = (root, puppet) =>
  Effect.gen(function* () {
    const harness = yield* startHarness({ root, instanceId: "puppet", providers: puppet.providers })
    let commands = 0
    const heddle = {
      ...harness,
      dispatch: (command) => harness.dispatch({ commandId: `${root}-${commands++}`, ...command }),
    }
    const on = (threadId) => testThread(heddle, threadId)
    return {
      ...heddle,
      puppet,
      on,
      create: (threadId, settings = {}) =>
        heddle.dispatch({ type: "thread.create", threadId, modelSelection: { instanceId: "puppet" }, ...settings }),
      play: (threadId, text, files = {}, options = {}) =>
        Effect.gen(function* () {
          yield* on(threadId).post(text, options)
          const turn = yield* puppet.nextTurn
          writeFiles(turn.settings.cwd, files)
          yield* turn.complete
          yield* on(threadId).idle
          return turn
        }),
    }
  })

export const startOriginal = (capabilities = {}) =>
  Effect.gen(function* () {
    const puppet = yield* makePuppet(capabilities)
    const heddle = yield* engineIn(yield* scratchFolder, puppet)
    const backup = join(yield* scratchFolder, "backup")
    const restore = Effect.gen(function* () {
      const root = yield* scratchFolder
      const report = yield* restoreBackup(backup, join(root, "data"))
      return { ...(yield* engineIn(root, puppet)), report }
    })
    return { heddle, backup, backUp: createBackup(heddle.data, backup), restore }
  })
