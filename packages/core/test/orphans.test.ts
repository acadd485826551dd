import { spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, existsSync, renameSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { onTestFinished } from "vitest"
import { asOwned, markOf, processKeyOf } from "../src/process/ownership.ts"
import { processTable, thisProcess } from "../src/process/processTable.ts"
import { programFolder } from "../src/process/temporaryFolders.ts"
import { lockDataFolder } from "../src/store/sqlite/lock.ts"

const start = (script: string, options: object) =>
  Effect.promise(async () => {
    const child = spawn("/bin/sh", ["-c", script], { detached: true, ...options })
    onTestFinished(() => void child.kill("SIGKILL"))
    const [line] = await once(child.stdout, "data")
    return Number(line)
  })

const STAYS = "echo $$; exec sleep 100"
const isAlive = (pid: number) => processTable("since this process").some((entry) => entry.pid === pid)

/** Has this process's pid, so it stands for a Heddle whose pid has since been given to another program. */
const deadOwner = processKeyOf({ pid: process.pid, startedAt: "earlier" })

const folderOfDeadOwner = Effect.gen(function* () {
  const root = yield* scratchFolder
  const data = join(root, "data")
  yield* Effect.scoped(lockDataFolder(data))
  writeFileSync(join(data, "owner.pid"), "0\n")
  return { root, data, env: { PATH: process.env.PATH, [markOf(join(data, "lock"))]: deadOwner } }
})

it.scoped("a start ends a dead owner's programs, even in a folder that has moved, and no stranger", () =>
  Effect.gen(function* () {
    const { root, data, env } = yield* folderOfDeadOwner
    const deaf = yield* start(`trap '' TERM; ${STAYS}`, { env })
    const unmarkedChild = yield* start(`env -i /bin/sh -c '${STAYS}' & wait`, { env })
    const stranger = yield* start(STAYS, { env: { PATH: process.env.PATH } })
    renameSync(data, join(root, "moved"))

    yield* lockDataFolder(join(root, "moved"))
    expect([deaf, unmarkedChild, stranger].map(isAlive)).toEqual([false, false, true])
  }),
)

it.scoped("a start removes the temporary folders of a dead owner's programs, and no others", () =>
  Effect.gen(function* () {
    const [{ data }, other] = [yield* folderOfDeadOwner, yield* folderOfDeadOwner]
    const folderOf = (data: string, owner: string) =>
      Effect.tap(programFolder(String), (folder) =>
        writeFileSync(join(folder, ".marks"), `${markOf(join(data, "lock"))}=${owner}\n`),
      )
    const folders = yield* Effect.all([
      folderOf(data, deadOwner),
      folderOf(data, processKeyOf(thisProcess())),
      folderOf(other.data, deadOwner),
    ])

    yield* lockDataFolder(data)
    expect(folders.map((folder) => existsSync(folder))).toEqual([false, true, true])
  }),
)

it.scoped("a start on a copy of the folder ends none of the original's", () =>
  Effect.gen(function* () {
    const { root, data, env } = yield* folderOfDeadOwner
    const pid = yield* start(STAYS, { env })
    cpSync(data, join(root, "copy"), { recursive: true, preserveTimestamps: true })

    yield* lockDataFolder(join(root, "copy"))
    expect(isAlive(pid)).toBe(true)
  }),
)

it.scoped("a start spares the programs of a living process that once had the folder", () =>
  Effect.gen(function* () {
    const data = yield* scratchFolder
    const options = yield* Effect.scoped(Effect.map(lockDataFolder(data), () => asOwned({ PATH: process.env.PATH })))
    expect(options.env).toHaveProperty(markOf(join(data, "lock")))
    const pid = yield* start(STAYS, options)
    writeFileSync(join(data, "owner.pid"), "0\n")

    yield* lockDataFolder(data)
    expect(isAlive(pid)).toBe(true)
  }),
)
