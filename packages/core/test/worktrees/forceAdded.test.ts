import { join } from "node:path"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { makeGcWorld } from "../gc/world.ts"
import { read, write } from "../snapshots/world.ts"

it.each([
  ["at the top", "", "sub/.env"],
  ["in a subfolder", "sub", ".env"],
])("an isolated fork %s captures a file that the source has force-added", async (_, subfolder, path) => {
  const world = makeGcWorld({ ".gitignore": ".env", "sub/a": "0" })
  world.commitAll()
  write(world.folder, { "sub/.env": "source" })
  world.git("add -f sub/.env")

  await world.live(({ create, edit, isolate, folderOf }) =>
    Effect.gen(function* () {
      const fork = yield* isolate(yield* create("source", join(world.folder, subfolder)), "fork")
      yield* edit(fork, { [path]: "agent" })
      yield* fork.rollback({ toRun: 0 })

      expect(read(yield* folderOf(fork))[path]).toBe("source")
    }),
  )
})

it("marks a force-added file outside a sparse checkout's cone", async () => {
  const world = makeGcWorld({ ".gitignore": ".env", "in/a": "0", "out/a": "0" })
  world.commitAll()
  world.git("sparse-checkout set --sparse-index in")
  write(world.folder, { "other/.env": "source" })
  world.git("add -f --sparse other/.env")

  const folder = await world.live(({ create, isolate, folderOf }) =>
    Effect.flatMap(create("source"), (source) => Effect.flatMap(isolate(source, "fork"), folderOf)),
  )

  expect(world.git("ls-files other", folder)).toBe("other/.env\n")
})
