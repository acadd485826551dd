import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { installation } from "./binary.ts"

const configRowsIn = (out: string) => JSON.parse(out).checks.filter(({ name }) => name === "Config")

it("names the running server's config, and says when it has changed", async () => {
  const { home, launch, ok } = installation()
  const file = join(home, "mine.json")
  writeFileSync(file, '{ "providers": {} }')
  await launch("serve", "--port", "0", "--config", file).saw("out", "http://")
  const configRows = async () => configRowsIn(await ok("doctor", "--json"))

  expect(await configRows()).toEqual([{ name: "Config", status: "ok", detail: file }])
  writeFileSync(file, '{ "providers": {}, "compaction": { "auto": false } }')
  expect(await configRows()).toMatchObject([{ status: "warning", remedy: "Restart the server." }])
})

it("reads a ~ that the shell has left in --config", async () => {
  const { home, ok } = installation()
  const file = join(home, "mine.json")
  writeFileSync(file, '{ "providers": {} }')
  expect(configRowsIn(await ok("doctor", "--json", "--config=~/mine.json"))).toMatchObject([{ detail: file }])
})
