import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { installation } from "./binary.ts"

it("names the running server's config, and says when it has changed", async () => {
  const { home, launch, ok } = installation()
  const file = join(home, "mine.json")
  writeFileSync(file, '{ "providers": {}, /* none */ }')
  await launch("serve", "--port", "0", "--config=~/mine.json").saw("out", "http://")
  const configRows = async () => JSON.parse(await ok("doctor", "--json")).checks.filter(({ name }) => name === "Config")

  expect(await configRows()).toEqual([{ name: "Config", status: "ok", detail: file }])
  writeFileSync(file, '{ "providers": {}, "compaction": { "auto": false } }')
  expect(await configRows()).toMatchObject([{ status: "warning", remedy: "Restart the server." }])
})
