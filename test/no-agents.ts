// Fails a test file that starts an agent program from PATH, as Heddle's default providers do when they are listed.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { delimiter, join } from "node:path"
import { afterAll, expect } from "vitest"

const ADVICE = "Name the file *.live.test.ts, or give Heddle a config with no agent in its `providers`"

const { PATH } = process.env
const folder = mkdtempSync(join(tmpdir(), "heddle-no-agents-"))
const log = join(folder, "started")
writeFileSync(log, "")
for (const name of ["codex", "claude", "opencode", "gemini"]) {
  writeFileSync(join(folder, name), `#!/bin/sh\necho ${name} "$@" >> '${log}'\nexit 1\n`, { mode: 0o755 })
}
process.env.PATH = `${folder}${delimiter}${PATH}`

afterAll(() => {
  process.env.PATH = PATH
  const started = readFileSync(log, "utf8")
  rmSync(folder, { recursive: true })
  expect(started, ADVICE).toBe("")
})
