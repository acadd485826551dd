import { chmodSync, existsSync, statSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { makeGcWorld } from "../gc/world.ts"
import { read, write } from "../snapshots/world.ts"
import { startProject } from "./project.ts"

const modeOf = (folder: string, path: string): string => (statSync(join(folder, path)).mode & 0o777).toString(8)

describe(".worktreeinclude", () => {
  it.scoped("copies the files that it names and that are ignored, with their modes, and no link", () =>
    Effect.gen(function* () {
      const { main, isolate } = yield* startProject({
        ".gitignore": "node_modules/\n.env*\nkeys/\n",
        ".worktreeinclude": "# Secrets\n.env*\n!.env.production\nkeys/\n/node_modules/local/*.js\n",
      })
      const included = { ".env": "1", "app/.env.local": "2", "keys/deep/id": "3", "node_modules/local/a.js": "4" }
      const others = { ".env.production": "-", ".env.link": { link: ".env" }, "node_modules/local/a.map": "-" }
      main.write({ ...included, ...others, "keys/link": { link: ".." } })
      chmodSync(join(main.folder, ".env"), 0o600)
      chmodSync(join(main.folder, "keys"), 0o700)

      const fork = yield* isolate("fork")
      const { ".git": _, ".gitignore": __, ".worktreeinclude": ___, ...files } = read(fork.folder)
      expect(files).toEqual({ "a.txt": "0\n", ...included })
      expect([modeOf(fork.folder, ".env"), modeOf(fork.folder, "keys")]).toEqual(["600", "700"])
      expect(fork.git("status --short")).toBe("")
    }),
  )

  it.scoped("is read at the top of the repository, for a thread in a subfolder", () =>
    Effect.gen(function* () {
      const { main, create } = yield* startProject({ ".worktreeinclude": ".env", "app/b": "0" })
      main.write({ ".env": "top", "app/.env": "app" })
      const copy = yield* create("copy", { worktreePath: join(main.folder, "app"), workspace: "isolated" })
      expect([copy.read("../.env"), copy.read(".env")]).toEqual(["top", "app"])
    }),
  )

  it.scoped("overwrites nothing, follows no link in the fork, and adds nothing to a merge", () =>
    Effect.gen(function* () {
      const { home, main, isolate, edit, merge } = yield* startProject({ ".gitignore": "" })
      yield* edit(main, { ".env.old": "as it was", out: { link: home } })
      main.write({ out: null })
      main.write({ ".gitignore": ".env*", ".worktreeinclude": ".env*", ".env.old": "1", ".env": "2", "out/.env": "3" })

      const fork = yield* isolate("fork", { sourcePoint: { type: "run", runId: "main:run:1" } })
      expect([fork.read(".env.old"), fork.read(".env"), existsSync(join(home, ".env"))]).toEqual([
        "as it was",
        "2",
        false,
      ])
      yield* edit(fork, { "b.txt": "agent" })
      yield* merge("fork")
      expect((yield* main.get).checkpoints.at(-1)?.files).toEqual([{ path: "b.txt", kind: "added" }])
    }),
  )

  it("copies nothing from a data folder inside the project", async () => {
    const world = makeGcWorld()
    const folder = await world.live(({ create, isolate, folderOf }) =>
      Effect.gen(function* () {
        write(world.home, { ".gitignore": "data/\n*.db\n", ".worktreeinclude": "*", "mine.db": "1" })
        return yield* folderOf(yield* isolate(yield* create("source", world.home), "fork"))
      }),
    )
    expect(["mine.db", "data"].map((path) => existsSync(join(folder, path)))).toEqual([true, false])
  })
})
