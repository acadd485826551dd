import { execFileSync } from "node:child_process"
import { fileURLToPath } from "node:url"
import { expect, it } from "vitest"

it("lets a script name a run and its checkpoint through heddle/contracts", () => {
  const script = `
    import { checkpointIdFor, runIdFor, scopeIdFor } from "heddle/contracts"
    console.log(runIdFor("t", 2), checkpointIdFor("t", 2), scopeIdFor("t"))`
  const cwd = fileURLToPath(new URL("../../..", import.meta.url))
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd, encoding: "utf8" })
  expect(printed).toBe("t:run:2 t:checkpoint:2 t:scope\n")
})
