import { execFileSync } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { buildRelease } from "../src/subjects/install.ts"

it("says what to do in a clone that lacks the release, each time", () => {
  const checkout = mkdtempSync(join(tmpdir(), "heddle-clone-"))
  onTestFinished(() => rmSync(checkout, { recursive: true }))
  execFileSync("git", ["init", "--quiet", checkout])
  expect(() => buildRelease(checkout)).toThrow(/commit 9181080.*git fetch --unshallow/)
  expect(() => buildRelease(checkout)).toThrow("commit 9181080")
})
