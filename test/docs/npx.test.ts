import { cpSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { scratchFolder } from "../../apps/orchestrator/test/cli/binary.ts"
import { root } from "../root.ts"
import { outputOf } from "./programs.ts"

it("runs npx heddle in a clone without emptying dist/ or building declarations", async () => {
  const clone = scratchFolder()
  const write = (path: string, text: string) => writeFileSync(join(clone, path), text, { mode: 0o755 })
  for (const path of ["scripts/prepare.mjs", "scripts/package/manifest.mjs"])
    cpSync(join(root, path), join(clone, path))
  const scripts = { prepare: "node scripts/prepare.mjs" }
  write("package.json", JSON.stringify({ name: "heddle", version: "0.0.0", bin: { heddle: "heddle.js" }, scripts }))
  write("heddle.js", '#!/usr/bin/env node\nconsole.log("Ran")')
  for (const name of ["build", "build-types"]) {
    const line = `["${name}", ...process.argv.slice(2)].join(" ") + "\\n"`
    write(`scripts/${name}.mjs`, `import { appendFileSync } from "node:fs"\nappendFileSync("built", ${line})`)
  }

  const { out } = await outputOf(clone, ["npx", "--offline", "heddle"], { npm_config_update_notifier: "false" })

  expect([out, readFileSync(join(clone, "built"), "utf8")]).toEqual(["Ran\n", "build\n"])
})
