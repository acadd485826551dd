import { readFileSync } from "node:fs"
import { expect, it } from "vitest"

const page = readFileSync(new URL("../../docs/promises.md", import.meta.url), "utf8")

const testsIn = (text: string) => [...text.matchAll(/`([^`\s]+\.test\.ts)`/g)].map(([, file]) => file)

it("gives each of the seven promises its limits and a test", () => {
  const promises = page.split(/^## /m).filter((section) => /^\d\. /.test(section))
  expect(promises).toHaveLength(7)
  for (const promise of promises) {
    expect(promise).toContain("Not covered:")
    expect(testsIn(promise)).not.toEqual([])
  }
})
