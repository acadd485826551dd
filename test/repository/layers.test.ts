import { readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { root } from "../root.ts"

const source = join(root, "packages/core/src")

/** Lowest first. The files beside the folders are below them all, apart from the two that other packages import. */
const LAYERS = [
  ...["files", "domain", "projection", "search", "provider", "process", "store", "history", "thread", "workspace"],
  ...["data", "store/sqlite", "merge", "export", "maintenance", "engine", "index.ts", "ports.ts"],
]

const heightOf = (file: string) => LAYERS.findLastIndex((layer) => `${file}/`.startsWith(`${layer}/`))

const files = readdirSync(source, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"))

it("gives each of the core's folders a layer", () => {
  expect(files).toContain("domain/step.ts")
  expect(files.filter((file) => file.includes("/") && heightOf(file) === -1)).toEqual([])
})

// A type loads nothing, so it may come from above.
it("finds no file in the core that loads one from a higher layer", () => {
  const upward = files.flatMap((file) =>
    [...readFileSync(join(source, file), "utf8").matchAll(/^(?:import|export) (?!type )[^"]*? from "(\.[^"]+)"/gm)]
      .map(([, path]) => join(dirname(file), path))
      .filter((imported) => heightOf(imported) > heightOf(file))
      .map((imported) => `${file} imports ${imported}`),
  )
  expect(upward).toEqual([])
})
