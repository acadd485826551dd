import { expect, it } from "vitest"
import { installation } from "./binary.ts"

it.each(["latin1", "utf16le"] as const)("refuses standard input in %s, and says why", async (encoding) => {
  const { launch, ok } = installation()
  await ok("new", "--id", "main", "--provider", "echo")
  const { child, finished } = launch("send", "main")
  child.stdin.end(Buffer.from(encoding === "latin1" ? "Zoë" : "Zoe", encoding))
  expect(await finished).toMatchObject({
    code: 2,
    out: "",
    err: expect.stringContaining("Standard input is not UTF-8"),
  })
})
