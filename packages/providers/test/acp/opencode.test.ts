import { expect, it } from "vitest"
import { opencode, rulesOver } from "../../src/acp/opencode.ts"

/** As opencode decides: everything is allowed, Heddle's keys are merged over the user's, and the last match wins. */
const decide = (own, tool) => {
  const matches = (key) =>
    new RegExp(
      `^${key
        .replaceAll("?", ".")
        .replaceAll("*", ".*")
        .replace(/ \.\*$/, "( .*)?")}$`,
    ).test(tool)
  return Object.entries({ "*": "allow", ...own, ...rulesOver(own) }).findLast(([key]) => matches(key))[1]
}

it.each([
  [{}, { read: "allow", edit: "ask", bash: "ask", db_query: "ask", task: "deny" }],
  [
    { "*": "deny", read: "allow", bash: "allow" },
    { read: "allow", edit: "deny", bash: "ask", db_query: "deny" },
  ],
  [
    { bash: "deny", "*": "allow", task: "allow" },
    { read: "allow", bash: "ask", task: "deny" },
  ],
  [
    { "db_*": "deny", db_query: "allow" },
    { db_drop: "deny", db_query: "ask", docs_find: "ask" },
  ],
  [
    { external_directory: "deny", db_secret: "***" },
    { external_directory: "deny", db_secret: "deny" },
  ],
])("lifts no denial among %j", (own, expected) => {
  expect(Object.fromEntries(Object.keys(expected).map((tool) => [tool, decide(own, tool)]))).toEqual(expected)
})

it("asks only opencode for its config, through whatever launches it", () => {
  expect(opencode.launcherIn("/bin/opencode", ["acp", "--port", "1"])).toEqual([])
  expect(opencode.launcherIn("npx", ["opencode-ai@1", "acp"])).toEqual(["opencode-ai@1"])
  expect(opencode.launcherIn("/opencode/bin/other", ["acp"])).toBeNull()
})
