import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { build } from "esbuild"
import { expect, it } from "vitest"
import { root } from "../root.ts"
import { testsIn, workspaces } from "./files.ts"

const entryPoints = workspaces.flatMap(testsIn)

const bundled = build({
  entryPoints,
  absWorkingDir: root,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  packages: "external",
  loader: { ".css": "empty", ".svg": "empty" },
  outdir: "unwritten",
  write: false,
  metafile: true,
  logLevel: "silent",
})

// Tests are not type-checked, and Vitest gives `undefined` for such a name, with which a test may pass for no reason.
it("finds no test that imports a name which its file does not export", async () => {
  expect(entryPoints).toContain("packages/testkit/test/scenarios.test.ts")
  expect((await bundled).errors).toEqual([])
})

it("finds no test that turbo would skip after a change to a file which it imports", async () => {
  const { inputs } = (await bundled).metafile
  const plan = execFileSync(join(root, "node_modules/.bin/turbo"), ["run", "test", "--dry=json"], {
    cwd: root,
    env: { PATH: process.env.PATH, TURBO_TELEMETRY_DISABLED: "1" },
    encoding: "utf8",
    maxBuffer: 2 ** 26,
  })
  const { globalCacheInputs, tasks } = JSON.parse(plan)
  const tested = tasks.filter(({ task, command }) => task === "test" && command.startsWith("vitest"))
  expect(tested).not.toEqual([])

  for (const { directory } of tested) {
    // A set's iterator also visits what is added on the way.
    const reached = new Set(testsIn(directory).filter((file) => /(?<!\.live)\.test\./.test(file)))
    for (const file of reached) for (const { path, external } of inputs[file].imports) if (!external) reached.add(path)
    const unhashed = [...reached].filter((file) => !file.startsWith(`${directory}/`) && !globalCacheInputs.files[file])
    expect(unhashed, `Add what ${directory} imports to globalDependencies in turbo.json`).toEqual([])
  }
})
