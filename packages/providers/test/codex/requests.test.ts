import { expect, it } from "@effect/vitest"
import * as Option from "effect/Option"
import { decodeServerRequest } from "../../src/codex/frames.ts"
import { toAsk } from "../../src/codex/requests.ts"
import { unreportedItem } from "../../src/codex/unreported.ts"

const askOf = (what: string, params: object, path = "a.txt") => {
  const frame = { id: 0, method: `item/${what}/requestApproval`, params: { threadId: "t", itemId: "i", ...params } }
  return toAsk(Option.getOrThrow(decodeServerRequest(frame)), () => [{ path, kind: "added" }])
}

const entries = [
  { access: "write", path: { type: "special", value: { kind: "project_roots", subpath: ".git" } } },
  { access: "read", path: { type: "glob_pattern", pattern: "/home/*/.ssh" } },
  { access: "deny", path: { type: "path", path: "/etc" } },
]

it.each([
  [
    "commandExecution",
    { command: null, networkApprovalContext: { host: "example.test", protocol: "https" } },
    [{ kind: "network", target: "example.test (https)" }],
  ],
  [
    "commandExecution",
    { additionalPermissions: { network: { enabled: true }, fileSystem: { read: null, write: ["/srv"] } } },
    [{ kind: "network" }, { kind: "write", target: "/srv" }],
  ],
  ["fileChange", { grantRoot: "/srv" }, [{ kind: "write", target: "/srv" }]],
  ["fileChange", { grantRoot: null }, undefined],
  [
    "permissions",
    { permissions: { network: null, fileSystem: { entries } } },
    [
      { kind: "write", target: "./.git" },
      { kind: "read", target: "/home/*/.ssh" },
    ],
  ],
])("says what accepting a %s also allows: %j", (what, params, access) => {
  expect(askOf(what, params).access).toEqual(access)
})

it("gives a reason for an edit of Codex's own config, so that no mode but full access lets it through", () => {
  expect(askOf("fileChange", {}, ".codex/hooks.json").reason).toContain("configures Codex")
  expect(askOf("fileChange", {}, "docs/.codex.md").reason).toBeUndefined()
})

it("reads no secret answer out of Codex's session file, as for an import", () => {
  const outputOf = (isSecret: boolean) => {
    const input = JSON.stringify({ questions: [{ id: "key", isSecret }] })
    return unreportedItem({ id: "c", name: "request_user_input", input, output: "hunter2" }, "/").item.output
  }
  expect([outputOf(true), outputOf(false)]).toEqual(["[secret]", "hunter2"])
})
