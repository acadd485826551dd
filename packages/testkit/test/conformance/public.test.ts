import { readFileSync } from "node:fs"
import { join } from "node:path"
import { build } from "esbuild"
import { expect, it } from "vitest"
import { root } from "../../../../test/root.ts"

it("exports the suite with no test framework, agent program or file of the checkout", async () => {
  const { metafile } = await build({
    entryPoints: ["packages/testkit/src/public.ts"],
    absWorkingDir: root,
    bundle: true,
    write: false,
    metafile: true,
    platform: "node",
    format: "esm",
    external: ["effect", "@effect/*"],
  })
  const imported = Object.values(metafile.inputs).flatMap(({ imports }) => imports.map(({ path }) => path))
  const own = Object.keys(metafile.inputs).filter((file) => file.includes("testkit/"))

  expect(own).toContainEqual(expect.stringContaining("conformance/suite.ts"))
  expect(imported.filter((path) => /vitest|node:test|testkit\/src\/(agents|replay)/.test(path))).toEqual([])
  expect(own.filter((file) => /import\.meta|process\.cwd/.test(readFileSync(join(root, file), "utf8")))).toEqual([])
})
