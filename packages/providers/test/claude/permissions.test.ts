import { assert, it } from "@effect/vitest"
import { askFor } from "../../src/claude/permissions.ts"

it("shows an edit that waits for approval at its place in the file", () => {
  const input = { file_path: "/project/src/a.txt", old_string: "5", new_string: "$&" }
  const ask = askFor({ type: "permission", id: "t", toolName: "Edit", input, original: "1\n2\n3\n4\n5\n6" }, "/project")
  const diff = "@@ -2,5 +2,5 @@\n 2\n 3\n 4\n-5\n+$&\n 6\n\\ No newline at end of file\n"
  assert.deepStrictEqual(ask.changes, [{ path: "src/a.txt", kind: "modified", diff }])
})
